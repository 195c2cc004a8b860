// All that musl's `fma` wants of this header.
#define a_clz_64 __builtin_clzll
