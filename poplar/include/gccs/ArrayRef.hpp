// A view of consecutive elements that someone else owns.
#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <vector>

namespace gccs {

template <class T> class ArrayRef {
public:
  using value_type = typename std::remove_const<T>::type;
  using iterator = T *;
  using const_iterator = const T *;

  constexpr ArrayRef() : first(nullptr), count(0) {}
  constexpr ArrayRef(T *data, std::size_t size) : first(data), count(size) {}
  ArrayRef(const std::initializer_list<value_type> &list) : ArrayRef(list.begin(), list.size()) {}
  template <class A> ArrayRef(std::vector<value_type, A> &v) : ArrayRef(v.data(), v.size()) {}
  template <class A> ArrayRef(const std::vector<value_type, A> &v) : ArrayRef(v.data(), v.size()) {}
  template <std::size_t N> ArrayRef(std::array<value_type, N> &a) : ArrayRef(a.data(), N) {}
  template <std::size_t N> ArrayRef(const std::array<value_type, N> &a) : ArrayRef(a.data(), N) {}
  template <class U, std::size_t N,
            class = typename std::enable_if<std::is_convertible<U (*)[N], T (*)[N]>::value>::type>
  ArrayRef(U (&array)[N]) : ArrayRef(array, N) {}

  T *data() const { return first; }
  std::size_t size() const { return count; }
  bool empty() const { return count == 0; }
  T &operator[](std::size_t i) const { return first[i]; }
  T &front() const { return first[0]; }
  T &back() const { return first[count - 1]; }
  T *begin() const { return first; }
  T *end() const { return first + count; }
  const T *cbegin() const { return first; }
  const T *cend() const { return first + count; }
  std::vector<value_type> cloneAsVector() const { return std::vector<value_type>(begin(), end()); }

private:
  T *first;
  std::size_t count;
};

} // namespace gccs
