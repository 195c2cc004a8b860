// Spells the name of a template vertex.
#pragma once

#include <tremula/Library.hpp>

namespace poputil {
inline namespace tremula_builtin {

/// Programs specialise this for their own types.
template <class T> struct VertexTemplateToString {
  static std::string to_string(const T &value) {
    std::ostringstream text;
    text << std::boolalpha << printable(value);
    return text.str();
  }

private:
  template <class U> static const U &printable(const U &value) { return value; }
  static int printable(char value) { return static_cast<signed char>(value); }
  static int printable(signed char value) { return value; }
  static int printable(unsigned char value) { return value; }
};

namespace detail {
inline void spell(std::ostream &) {}
template <class First, class... Rest>
void spell(std::ostream &out, const First &first, const Rest &...rest) {
  spell(out << VertexTemplateToString<First>::to_string(first) << (sizeof...(rest) ? "," : ""),
        rest...);
}
} // namespace detail

template <class... Arguments>
std::string templateVertex(const std::string &name, const Arguments &...arguments) {
  std::ostringstream list;
  detail::spell(list, arguments...);
  return sizeof...(arguments) ? name + "<" + list.str() + ">" : name;
}

} // namespace tremula_builtin
} // namespace poputil
