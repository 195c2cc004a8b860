// The string functions and printf's formats.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *volatile text = "the quick brown fox";

static void moves(void) {
  char buffer[48];
  unsigned hash = 0;
  for (int shape = 0; shape < 8 * 8 * 14; ++shape) {
    int to = shape % 8, from = shape / 8 % 8, count = shape / 64;
    for (int i = 0; i < 48; ++i)
      buffer[i] = i * 37;
    memmove(buffer + to, buffer + from, count);
    memcpy(buffer + 24 + from, buffer + to, count);
    memset(buffer + 12 + to, shape, count % 11);
    for (int i = 0; i < 48; ++i)
      hash = hash * 31 + buffer[i];
  }
  printf("%x\n", hash);
}

static void strings(void) {
  char buffer[40];
  printf("%zu %s|%s|%s|%s\n", strlen(text), strchr(text, 'o'), strrchr(text, 'o'),
         strstr(text, "ck"), strpbrk(text, "xb"));
  printf("%zu %zu %d %d\n", strspn(text, "eht "), strcspn(text, "k"), !strstr(text, "dog"),
         !memchr(text, 'q', 4));
  printf("%d %d %d\n", strcmp(text, "the r") < 0, strncmp(text, "the r", 4),
         memcmp(text, "t\xff", 2) < 0);
  puts(strncat(strcat(strcpy(buffer, text + 16), text + 9), text, 3));
  printf("%d %d\n", strncpy(buffer, text + 16, 8)[7], atoi(" -123x"));
  for (volatile int c = 0; c < 128; c += 9)
    printf("%d%d%d%d%d%c", !isalpha(c), !isdigit(c), !isspace(c), !ispunct(c), !isxdigit(c),
           isprint(c) ? toupper(c) : '?');
  int length = snprintf(buffer, 8, "%s!", text);
  printf("\n%d %s\n", length, buffer);
}

static void formats(void) {
  static const char *const integer[] = {"%d",  "%7d", "%-7d", "%07d", "%+.4d", "% i", "%u",
                                        "%#x", "%#X", "%#o",  "%.0d", "%hhd",  "%hu"};
  static const char *const real[] = {"%f",      "%.0f", "%#.0f", "%12.3f", "%+012.1f", "%e",
                                     "%-12.0E", "%g",   "%.3g",  "%#g",    "%.17G"};
  static const int integers[] = {0, 42, -1, 70000, -2147483647 - 1};
  static const double reals[] = {0,
                                 -0.0,
                                 0.5,
                                 1.5,
                                 2.5,
                                 0.1,
                                 99999.95,
                                 -999.9996,
                                 1e-5,
                                 123456789,
                                 1e22,
                                 5e-324,
                                 1.7e308,
                                 __builtin_inf(),
                                 __builtin_nan("")};
  for (unsigned i = 0; i < sizeof integers / sizeof *integers; ++i, puts(""))
    for (unsigned f = 0; f < sizeof integer / sizeof *integer; ++f, putchar('|'))
      printf(integer[f], integers[i]);
  for (unsigned i = 0; i < sizeof reals / sizeof *reals; ++i, puts(""))
    for (unsigned f = 0; f < sizeof real / sizeof *real; ++f, putchar('|'))
      printf(real[f], reals[i]);
  printf("%lld %llu %llx %ld%% %*d|%-*s|%.3s|%5c\n", -(1ll << 62), ~0ull, 1ull << 40, 5l, 4, 2, 5,
         "ab", text, 'z');
}

int main(void) {
  moves(), strings(), formats();
  return 0;
}
