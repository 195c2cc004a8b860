// The printf family, `assert` and `abort`. Text is formatted on the tile and written by the host.
#include "runtime.h"
#include <stdio.h>
#include <string.h>

BEGIN_BOTH_CONTEXTS

// A buffer that is handed to the host when it is full, or else that drops what does not fit.
typedef struct {
  char *buffer;
  size_t capacity, used, total;
  int toHost;
} Sink;

typedef struct {
  int leftAligned, zeroPadded, alternate, upperCase;
  int width, precision;
  // A sign, or a mark of the base.
  const char *prefix;
} Format;

static __attribute__((noinline)) void put(Sink *sink, char c) {
  if (sink->used == sink->capacity && sink->toHost) {
    __host_call(HOST_PRINT, sink->buffer, sink->used);
    sink->used = 0;
  }
  if (sink->used < sink->capacity)
    sink->buffer[sink->used++] = c;
  ++sink->total;
}

static void repeat(Sink *sink, char c, int count) {
  while (count-- > 0)
    put(sink, c);
}

// Writes what comes before a body of some length, and gives the spaces that must follow it.
static int open(Sink *sink, const Format *format, int length) {
  int padding = format->width - length - (int)strlen(format->prefix);
  repeat(sink, ' ', format->leftAligned || format->zeroPadded ? 0 : padding);
  for (const char *c = format->prefix; *c; ++c)
    put(sink, *c);
  repeat(sink, '0', !format->leftAligned && format->zeroPadded ? padding : 0);
  return format->leftAligned ? padding : 0;
}

static void putText(Sink *sink, Format *format, const char *text, int length) {
  format->zeroPadded = 0;
  int after = open(sink, format, length);
  while (length-- > 0)
    put(sink, *text++);
  repeat(sink, ' ', after);
}

static void putInteger(Sink *sink, Format *format, uint64_t value, unsigned base) {
  char digits[22];
  int count = 0;
  for (uint64_t rest; value != 0; value = rest) {
    rest = base == 10 ? value / 10 : value >> (base == 8 ? 3 : 4);
    unsigned digit = (unsigned)value - (unsigned)rest * base;
    digits[count++] = digit < 10 ? '0' + digit : (format->upperCase ? 'A' : 'a') + digit - 10;
  }
  int length = format->precision < 0 ? 1 : format->precision;
  if (length <= count)
    length = count + (format->alternate && base == 8);
  if (format->alternate && base == 16 && count != 0)
    format->prefix = format->upperCase ? "0X" : "0x";
  format->zeroPadded &= format->precision < 0;
  int after = open(sink, format, length);
  repeat(sink, '0', length - count);
  while (count != 0)
    put(sink, digits[--count]);
  repeat(sink, ' ', after);
}

// A `double` exactly: an integer in base 10,000, lowest limb first, times a power of ten.
typedef struct {
  uint16_t limbs[194];
  int count, exponent;
} Decimal;

static const uint16_t powersOfTen[] = {1, 10, 100, 1000};

// Multiplies by a factor, and adds to one limb.
static void scale(Decimal *d, unsigned factor, int limb, unsigned addend) {
  unsigned carry = 0;
  for (int i = 0; i < d->count || i <= limb || carry != 0; ++i) {
    carry += (i < d->count ? d->limbs[i] * factor : 0) + (i == limb ? addend : 0);
    d->limbs[i] = carry % 10000;
    carry /= 10000;
    d->count += i == d->count;
  }
}

static void expand(Decimal *d, uint64_t bits) {
  int field = bits >> 52 & 0x7ff, twos = (field ? field : 1) - 1075;
  uint64_t digits = (bits & ((1ull << 52) - 1)) | (uint64_t)(field != 0) << 52;
  int zeros = digits ? __builtin_ctzll(digits) : 0;
  twos = digits ? twos + zeros : 0;
  d->count = 0;
  d->exponent = twos < 0 ? twos : 0;
  for (int shift = 48; shift >= 0; shift -= 16)
    scale(d, 1 << 16, 0, digits >> zeros >> shift & 0xffff);
  for (; twos > 0; twos -= 16)
    scale(d, 1 << (twos < 16 ? twos : 16), 0, 0);
  // Halving is multiplying by five and moving the point.
  for (int fives = -d->exponent; fives > 0; fives -= fives >= 7 ? 7 : 1)
    scale(d, fives >= 7 ? 78125 : 5, 0, 0);
}

// The digit that counts this power of ten.
static unsigned digit(const Decimal *d, int power) {
  unsigned place = power - d->exponent;
  return place / 4 < (unsigned)d->count ? d->limbs[place / 4] / powersOfTen[place % 4] % 10 : 0;
}

static int leadingPower(const Decimal *d) {
  for (int power = d->exponent + 4 * d->count; power >= d->exponent; --power)
    if (digit(d, power))
      return power;
  return 0;
}

// Rounds to nearest even at a power of ten. The digits below it are left meaningless.
static void roundAt(Decimal *d, int power) {
  unsigned beyondHalf = digit(d, power) & 1, next = digit(d, power - 1),
           place = power - d->exponent;
  for (int lower = d->exponent; lower < power - 1; ++lower)
    beyondHalf |= digit(d, lower);
  if (next > 5 || (next == 5 && beyondHalf))
    scale(d, 1, place / 4, powersOfTen[place % 4]);
}

static __attribute__((noinline)) void putDouble(Sink *sink, Format *format, uint64_t bits,
                                                char style) {
  if (bits >> 63)
    format->prefix = "-";
  if ((bits >> 52 & 0x7ff) == 0x7ff)
    return putText(sink, format, &"infnanINFNAN"[6 * format->upperCase + 3 * (bits << 12 != 0)], 3);
  Decimal d;
  expand(&d, bits);
  int decimals = format->precision < 0 ? 6 : format->precision;
  decimals -= style == 'g' && decimals > 0;
  roundAt(&d, (style == 'f' ? 0 : leadingPower(&d)) - decimals);
  int leading = leadingPower(&d);
  int scientific = style == 'e' || (style == 'g' && (leading < -4 || leading > decimals));
  int units = scientific ? leading : 0, first = leading > units ? leading : units;
  if (style == 'g') {
    decimals += units - leading;
    while (!format->alternate && decimals > 0 && digit(&d, units - decimals) == 0)
      --decimals;
  }
  int point = decimals > 0 || format->alternate, size = leading < 0 ? -leading : leading;
  int after =
      open(sink, format, first - units + 1 + point + decimals + (scientific ? 4 + (size > 99) : 0));
  for (int power = first; power >= units - decimals; --power) {
    put(sink, '0' + digit(&d, power));
    repeat(sink, '.', power == units && point);
  }
  if (scientific) {
    put(sink, format->upperCase ? 'E' : 'e');
    putInteger(sink, &(Format){.precision = 2, .prefix = leading < 0 ? "-" : "+"}, size, 10);
  }
  repeat(sink, ' ', after);
}

static int readNumber(const char **text, va_list *arguments) {
  int number = 0;
  if (**text == '*')
    return ++*text, va_arg(*arguments, int);
  while (**text >= '0' && **text <= '9')
    number = 10 * number + *(*text)++ - '0';
  return number;
}

// Reads what lies between a percent sign and a length modifier.
static const char *readFormat(Format *format, const char *text, va_list *arguments) {
  *format = (Format){.precision = -1, .prefix = ""};
  for (; *text && strchr("-+ #0", *text); ++text) {
    format->leftAligned |= *text == '-';
    format->zeroPadded |= *text == '0';
    format->alternate |= *text == '#';
    if (*text == '+' || (*text == ' ' && !*format->prefix))
      format->prefix = *text == '+' ? "+" : " ";
  }
  int width = readNumber(&text, arguments);
  format->leftAligned |= width < 0;
  format->width = width < 0 ? -width : width;
  if (*text == '.') {
    ++text;
    format->precision = readNumber(&text, arguments);
  }
  return text;
}

static void putArgument(Sink *sink, Format *format, char conversion, int bits, va_list *arguments) {
  format->upperCase = conversion < 'a';
  char kind = conversion | 0x20;
  if (kind == 'e' || kind == 'f' || kind == 'g')
    return putDouble(sink, format, va_arg(*arguments, uint64_t), kind);
  if (!conversion || !strchr("diuoxXpcs", conversion))
    __abort_with("printf: a conversion is not one of d i u o x X p c s e E f F g G %");
  uint64_t value =
      bits == 64 ? va_arg(*arguments, uint64_t) : va_arg(*arguments, uint32_t) & ~0u >> (32 - bits);
  if (kind == 'd' || kind == 'i') {
    if (value >> (bits - 1)) {
      format->prefix = "-";
      value = (2ull << (bits - 1)) - value;
    }
    return putInteger(sink, format, value, 10);
  }
  format->prefix = "";
  format->alternate |= kind == 'p';
  const char *text = value ? (const char *)(uintptr_t)value : "(null)";
  if (kind == 'c')
    putText(sink, format, &(char){value}, 1);
  else if (kind == 's')
    putText(sink, format, text, strnlen(text, format->precision));
  else
    putInteger(sink, format, value, kind == 'u' ? 10 : kind == 'o' ? 8 : 16);
}

static void print(Sink *sink, const char *text, va_list arguments) {
  for (; *text; ++text) {
    if (*text != '%' || *++text == '%') {
      put(sink, *text);
      continue;
    }
    Format format;
    int bits = 32;
    for (text = readFormat(&format, text, &arguments); *text && strchr("hljztL", *text); ++text)
      bits = *text == 'h'                                        ? bits / 2
             : *text == 'j' || (*text == 'l' && text[-1] == 'l') ? 64
                                                                 : bits;
    putArgument(sink, &format, *text, bits, &arguments);
  }
}

int vprintf(const char *restrict text, va_list arguments) {
  char buffer[128];
  Sink sink = {buffer, sizeof buffer, .toHost = 1};
  print(&sink, text, arguments);
  __host_call(HOST_PRINT, buffer, sink.used);
  return sink.total;
}

int vsnprintf(char *restrict buffer, size_t size, const char *restrict text, va_list arguments) {
  Sink sink = {buffer, size ? size - 1 : 0};
  print(&sink, text, arguments);
  if (size)
    buffer[sink.used] = 0;
  return sink.total;
}

#define WITH_ARGUMENTS(call)                                                                       \
  va_list arguments;                                                                               \
  va_start(arguments, text);                                                                       \
  int count = call;                                                                                \
  va_end(arguments);                                                                               \
  return count

int printf(const char *restrict text, ...) { WITH_ARGUMENTS(vprintf(text, arguments)); }
int sprintf(char *restrict buffer, const char *restrict text, ...) {
  WITH_ARGUMENTS(vsnprintf(buffer, SIZE_MAX, text, arguments));
}
int snprintf(char *restrict buffer, size_t size, const char *restrict text, ...) {
  WITH_ARGUMENTS(vsnprintf(buffer, size, text, arguments));
}

int putchar(int c) {
  __host_call(HOST_PRINT, &(char){c}, 1);
  return (unsigned char)c;
}

int puts(const char *text) {
  __host_call(HOST_PRINT, text, strlen(text));
  return putchar('\n');
}

void __abort_with(const char *message) {
  for (;;)
    __host_call(HOST_ABORT, message, strlen(message));
}

void abort(void) { __abort_with("abort() was called"); }

// This keeps clear of `print`, so that an assertion does not bring in the code for floats.
void __assertion_failed(const char *condition, const char *file, int line) {
  char message[256], number[8] = {0}, *first = &number[7];
  Sink sink = {message, sizeof message - 1};
  for (unsigned rest = line; rest != 0 && first != number; rest /= 10)
    *--first = '0' + rest % 10;
  const char *parts[] = {file, ":", first, ": assertion `", condition, "` failed"};
  for (unsigned i = 0; i < sizeof parts / sizeof *parts; ++i)
    for (const char *c = parts[i]; *c; ++c)
      put(&sink, *c);
  message[sink.used] = 0;
  __abort_with(message);
}

END_BOTH_CONTEXTS
