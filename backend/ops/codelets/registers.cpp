#include <ipu_builtins.h>
#include <poplar/TileConstants.hpp>

#define SUPERVISOR __attribute__((target("supervisor")))

namespace tremula {
// The high word is read twice, in case the low one wraps in between.
SUPERVISOR static unsigned long long now() {
  for (;;) {
    const unsigned high = __builtin_ipu_get_scount_u(), low = __builtin_ipu_get_scount_l();
    if (high == __builtin_ipu_get_scount_u())
      return static_cast<unsigned long long>(high) << 32 | low;
  }
}

class CycleStamp : public SupervisorVertex {
public:
  Writes<unsigned> cycles;

  SUPERVISOR void compute() {
    const unsigned long long count = now();
    cycles[0] = static_cast<unsigned>(count);
    cycles[1] = static_cast<unsigned>(count >> 32);
  }
};

class CyclesSince : public SupervisorVertex {
public:
  Updates<unsigned> cycles;

  SUPERVISOR void compute() {
    const unsigned long long count =
        now() - (static_cast<unsigned long long>(cycles[1]) << 32 | cycles[0]);
    cycles[0] = static_cast<unsigned>(count);
    cycles[1] = static_cast<unsigned>(count >> 32);
  }
};

class ModifyFloatingPoint : public SupervisorVertex {
public:
  Output<unsigned> previous;
  unsigned clear, set;

  SUPERVISOR void compute() {
    const unsigned value = __builtin_ipu_get(CSR_S_FP_ICTL__INDEX);
    *previous = value;
    __builtin_ipu_put((value & ~clear) | set, CSR_S_FP_ICTL__INDEX);
  }
};

class RestoreFloatingPoint : public SupervisorVertex {
public:
  Input<unsigned> value;

  SUPERVISOR void compute() { __builtin_ipu_put(*value, CSR_S_FP_ICTL__INDEX); }
};

// A generator's state is the four upper registers from this one.
constexpr unsigned generator = 3;

static void load(const unsigned *state) {
  __builtin_ipu_uput(state[0], generator);
  __builtin_ipu_uput(state[1], generator + 1);
  __builtin_ipu_uput(state[2], generator + 2);
  __builtin_ipu_uput(state[3], generator + 3);
}

class SaveGenerators : public MultiVertex {
public:
  Writes<unsigned> states;

  void compute(unsigned worker) {
    unsigned *state = &states[4 * worker];
    state[0] = __builtin_ipu_uget(generator);
    state[1] = __builtin_ipu_uget(generator + 1);
    state[2] = __builtin_ipu_uget(generator + 2);
    state[3] = __builtin_ipu_uget(generator + 3);
  }
};

class LoadGenerators : public MultiVertex {
public:
  Reads<unsigned> states;

  void compute(unsigned worker) { load(&states[4 * worker]); }
};

// MurmurHash3's finaliser: a bijection in which each bit depends on all the others.
static unsigned mix(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

class SeedGenerators : public MultiVertex {
public:
  Reads<unsigned> seed;
  unsigned modifier, tile;

  void compute(unsigned worker) {
    unsigned state[4] = {seed[0], seed[1], modifier, tile * 8 + worker + 1};
    for (unsigned i = 0; i < 12; ++i)
      state[i % 4] += mix(state[(i + 3) % 4]);
    load(state);
  }
};
} // namespace tremula
