// What compiled C++ and libc++'s headers expect a library to define.
#include "runtime.h"
#include <algorithm>

extern "C" void __cxa_pure_virtual() { __abort_with("a pure virtual function was called"); }

// A virtual destructor refers to these even if nothing is ever deleted.
void operator delete(void *) noexcept { __abort_with("a tile has no heap to delete from"); }
void operator delete(void *object, size_t) noexcept { operator delete(object); }

_LIBCPP_BEGIN_NAMESPACE_STD

void __libcpp_verbose_abort(const char *message, ...) { __abort_with(message); }

// A heap sort needs no recursion, so the linker can size its stack.
template <class Compare, class Iterator> void __sort(Iterator first, Iterator last, Compare) {
  std::make_heap(first, last);
  std::sort_heap(first, last);
}

#define SORT(T) template void __sort<__less<T> &, T *>(T *, T *, __less<T> &)
SORT(char);
SORT(signed char);
SORT(unsigned char);
SORT(short);
SORT(unsigned short);
SORT(int);
SORT(unsigned);
SORT(long);
SORT(unsigned long);
SORT(long long);
SORT(unsigned long long);
SORT(float);
SORT(double);

_LIBCPP_END_NAMESPACE_STD
