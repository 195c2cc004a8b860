// Spells the name of a template vertex.
#pragma once

#include <tremula/Library.hpp>

namespace poputil {

namespace detail {
inline void spell(std::ostream &) {}
template <class First, class... Rest>
void spell(std::ostream &out, const First &first, const Rest &...rest) {
  spell(out << first << (sizeof...(rest) ? "," : ""), rest...);
}
} // namespace detail

template <class... Arguments>
std::string templateVertex(const std::string &name, const Arguments &...arguments) {
  std::ostringstream list;
  detail::spell(list << std::boolalpha, arguments...);
  return sizeof...(arguments) ? name + "<" + list.str() + ">" : name;
}

} // namespace poputil
