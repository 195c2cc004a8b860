// The scalar kernels as a whole 32-bit RISC-V program, for qemu. It reads a kernel's number and
// the tiles' words, and writes the nanoseconds of CPU time that a warm run took, then the results.
#include "kernels.cpp"

namespace {

constexpr int tiles = 46;
Word request[1 + tiles * words], reply[1 + tiles * words];

enum Call { read = 63, write = 64, exit = 93, clock = 403 };

long call(Call number, long first, const void *second = nullptr, long third = 0) {
  register long a7 asm("a7") = number, a0 asm("a0") = first, a2 asm("a2") = third;
  register const void *a1 asm("a1") = second;
  asm volatile("ecall" : "+r"(a0) : "r"(a7), "r"(a1), "r"(a2) : "memory");
  return a0;
}

void transfer(Call way, int file, Word (&all)[1 + tiles * words]) {
  for (unsigned done = 0; done < sizeof all;) {
    const long moved = call(way, file, reinterpret_cast<char *>(all) + done, sizeof all - done);
    if (moved <= 0)
      call(exit, 1);
    done += moved;
  }
}

Word nanoseconds() {
  constexpr int cpuClock = 2;
  long long time[2];
  call(clock, cpuClock, time);
  return Word(time[0]) * 1000000000 + Word(time[1]);
}

} // namespace

// The kernels only ever set and copy whole words.
extern "C" __attribute__((no_builtin)) void *memset(void *to, int byte, unsigned size) {
  for (unsigned i = 0; i < size / 4; ++i)
    static_cast<Word *>(to)[i] = 0x01010101u * byte;
  return to;
}

extern "C" __attribute__((no_builtin)) void *memcpy(void *to, const void *from, unsigned size) {
  for (unsigned i = 0; i < size / 4; ++i)
    static_cast<Word *>(to)[i] = static_cast<const Word *>(from)[i];
  return to;
}

extern "C" void _start() {
  static void (*const kernels[])(const Word *, Word *) = {
      sortingNative, editDistanceNative, hashingNative,   bytecodeNative,
      stencilNative, nBodyNative,        escapeTimeNative};
  transfer(read, 0, request);
  kernels[request[0]](request + 1, reply + 1);
  const Word start = nanoseconds();
  for (int tile = 0; tile < tiles; ++tile)
    kernels[request[0]](request + 1 + tile * words, reply + 1 + tile * words);
  reply[0] = nanoseconds() - start;
  transfer(write, 1, reply);
  call(exit, 0);
}
