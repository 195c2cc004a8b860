// The types of tensor elements.
#pragma once

#include <tremula/Call.hpp>

namespace poplar {

class Type {
public:
  constexpr Type() : Type("void", 0) {}
  constexpr Type(const char *spelling, std::size_t size) : name(spelling), bytes(size) {}

  StringRef toString() const { return name; }
  std::size_t hash() const { return std::hash<std::string>()(name); }
  bool isFloatingPoint() const {
    return toString() == "float" || toString() == "half" || requiresMetadata();
  }
  bool requiresMetadata() const { return toString() == "quarter"; }
  bool operator==(const Type &other) const { return std::strcmp(name, other.name) == 0; }
  bool operator!=(const Type &other) const { return !(*this == other); }
  bool operator<(const Type &other) const { return std::strcmp(name, other.name) < 0; }

  void encode(tremula::Writer &writer) const { writer(name); }
  void decode(tremula::Reader &reader);

private:
  friend class Target;
  const char *name;
  std::size_t bytes;
};

constexpr Type BOOL("bool", 1), CHAR("char", 1), UNSIGNED_CHAR("unsigned char", 1),
    SIGNED_CHAR("signed char", 1);
constexpr Type UNSIGNED_SHORT("unsigned short", 2), SHORT("short", 2);
constexpr Type UNSIGNED_INT("unsigned int", 4), INT("int", 4), UNSIGNED_LONG("unsigned long", 4),
    LONG("long", 4);
constexpr Type UNSIGNED_LONGLONG("unsigned long long", 8), LONGLONG("long long", 8);
constexpr Type QUARTER("quarter", 1), HALF("half", 2), FLOAT("float", 4);
constexpr Type QUARTER_METADATA = UNSIGNED_CHAR;

inline void Type::decode(tremula::Reader &reader) {
  const std::string wanted = reader.get<std::string>();
  for (const Type &type :
       {BOOL, CHAR, UNSIGNED_CHAR, SIGNED_CHAR, UNSIGNED_SHORT, SHORT, UNSIGNED_INT, INT,
        UNSIGNED_LONG, LONG, UNSIGNED_LONGLONG, LONGLONG, QUARTER, HALF, FLOAT})
    if (wanted == type.name)
      *this = type;
}

inline std::ostream &operator<<(std::ostream &out, const Type &type) {
  return out << type.toString();
}

/// `value` is the device type that stands for the host type T.
template <class T> struct equivalent_device_type;

#define TREMULA_EQUIVALENT(Host, device)                                                           \
  template <> struct equivalent_device_type<Host> {                                                \
    const Type value = device;                                                                     \
  };
TREMULA_EQUIVALENT(bool, BOOL)
TREMULA_EQUIVALENT(char, CHAR)
TREMULA_EQUIVALENT(unsigned char, UNSIGNED_CHAR)
TREMULA_EQUIVALENT(signed char, SIGNED_CHAR)
TREMULA_EQUIVALENT(unsigned short, UNSIGNED_SHORT)
TREMULA_EQUIVALENT(short, SHORT)
TREMULA_EQUIVALENT(unsigned, UNSIGNED_INT)
TREMULA_EQUIVALENT(int, INT)
TREMULA_EQUIVALENT(unsigned long, UNSIGNED_LONG)
TREMULA_EQUIVALENT(long, LONG)
TREMULA_EQUIVALENT(unsigned long long, UNSIGNED_LONGLONG)
TREMULA_EQUIVALENT(long long, LONGLONG)
TREMULA_EQUIVALENT(float, FLOAT)
TREMULA_EQUIVALENT(double, FLOAT)
#undef TREMULA_EQUIVALENT

} // namespace poplar

namespace std {
template <> struct hash<poplar::Type> {
  size_t operator()(const poplar::Type &type) const { return type.hash(); }
};
} // namespace std
