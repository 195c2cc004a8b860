// As the standard asks, each inclusion follows NDEBUG anew.
#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __assertion_failed(#__VA_ARGS__, __FILE__, __LINE__))
#endif

#ifndef __cplusplus
#define static_assert _Static_assert
#endif

__IPU_BEGIN_C
__attribute__((noreturn, cold)) void __assertion_failed(const char *, const char *, int);
__IPU_END_C
