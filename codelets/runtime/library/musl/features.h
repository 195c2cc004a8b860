// The markers that musl's sources put on their symbols.
#define hidden
#define weak_alias(old, new) extern __typeof(old) new __attribute__((weak, alias(#old)))
