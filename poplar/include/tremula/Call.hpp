// Calls into libpoplar. Not for use by programs; src/boundary.rs is its other half.
#pragma once

#include <poplar/ArrayRef.hpp>
#include <poplar/StringRef.hpp>
#include <poplar/exceptions.hpp>
#include <poputil/exceptions.hpp>

// Programs rely on Poplar's headers for these.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <tuple>
#include <unordered_map>
#include <utility>
#if __cplusplus >= 201703L
#include <optional>
#endif

namespace tremula {

enum class Kind : std::uint64_t { Nothing, Integer, Real, Bytes, List, Object, Callback };

struct Slot {
  Kind kind;
  std::uint64_t first, second;
};

extern "C" const Slot *tremula_call(const char *name, const Slot *arguments, std::size_t count);
extern "C" void tremula_release(void *object);

/// An object of the library's.
struct Handle {
  std::shared_ptr<void> object;
};

struct Nothing {};

/// Memory of the caller's.
struct Bytes {
  const void *data;
  std::size_t size;

  static Bytes between(const void *begin, const void *end) {
    const auto size = static_cast<const char *>(end) - static_cast<const char *>(begin);
    return {begin, static_cast<std::size_t>(size < 0 ? 0 : size)};
  }

  /// As large as the call needs.
  static Bytes at(const void *begin) { return {begin, ~std::size_t(0)}; }
};

/// Host numbers, which the library converts to a device type.
struct Values {
  const char *category;
  std::size_t size;
  Bytes bytes;

  template <class T> static Values of(const T *data, std::size_t count) {
    static_assert(std::is_arithmetic<T>::value && sizeof(T) <= 8, "values must be numbers");
    const char *integer = std::is_signed<T>::value ? "signed" : "unsigned";
    return {
        std::is_floating_point<T>::value ? "real" : integer, sizeof(T), {data, count * sizeof(T)}};
  }

  /// Bit patterns, of halves if `category` is "half" and of anything if it is "bits".
  static Values raw(const char *category, const std::uint16_t *data, std::size_t count) {
    return {category, 2, {data, 2 * count}};
  }
};

template <class T, class Result = void>
using IfNumber = typename std::enable_if<std::is_arithmetic<T>::value, Result>::type;

/// The arguments of a call. A class takes part by having `void encode(Writer &) const`.
class Writer {
public:
  std::vector<Slot> slots;

  void operator()() {}
  template <class First, class... Rest> void operator()(const First &first, const Rest &...rest) {
    put(first);
    (*this)(rest...);
  }

  void slot(Kind kind, std::uint64_t first, std::uint64_t second = 0) {
    slots.push_back(Slot{kind, first, second});
  }

private:
  static std::uint64_t word(const void *address) {
    return reinterpret_cast<std::uintptr_t>(address);
  }

  template <class T> typename std::enable_if<std::is_integral<T>::value>::type put(T value) {
    slot(Kind::Integer, static_cast<std::uint64_t>(value));
  }
  void put(double value) {
    std::uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    slot(Kind::Real, bits);
  }
  void put(Nothing) { slot(Kind::Nothing, 0); }
  void put(Bytes bytes) { slot(Kind::Bytes, word(bytes.data), bytes.size); }
  void put(const char *text) { put(Bytes{text, std::strlen(text)}); }
  void put(const std::string &text) { put(Bytes{text.data(), text.size()}); }
  void put(const Values &values) { (*this)(values.category, values.size, values.bytes); }
  void put(const Handle &handle) {
    slot(handle.object ? Kind::Object : Kind::Nothing, word(handle.object.get()));
  }
  template <class A, class B> void put(const std::pair<A, B> &pair) {
    (*this)(pair.first, pair.second);
  }
  template <class T> void put(const std::vector<T> &items) { list(items); }
  template <class T> void put(const poplar::ArrayRef<T> &items) { list(items); }
  template <class K, class V> void put(const std::map<K, V> &items) { list(items); }
  template <class T> auto put(const T &value) -> decltype(value.encode(*this)) {
    value.encode(*this);
  }

  template <class List> void list(const List &items) {
    slot(Kind::List, items.size());
    for (const auto &item : items)
      put(item);
  }
};

/// The results of a call. A class takes part by having `void decode(Reader &)`.
class Reader {
public:
  explicit Reader(const Slot *slots) : next(slots) {}

  template <class T> T get() {
    T value{};
    read(value);
    return value;
  }

  bool skipNothing() { return next->kind == Kind::Nothing && ++next; }

private:
  const Slot *next;

  void *address() { return reinterpret_cast<void *>(static_cast<std::uintptr_t>(next++->first)); }

  template <class T> typename std::enable_if<std::is_integral<T>::value>::type read(T &value) {
    value = static_cast<T>(next++->first);
  }
  void read(Nothing &) {}
  void read(Bytes &bytes) {
    bytes.size = static_cast<std::size_t>(next->second);
    bytes.data = address();
  }
  void read(std::string &text) {
    const Bytes bytes = get<Bytes>();
    text.assign(static_cast<const char *>(bytes.data), bytes.size);
  }
  void read(Handle &handle) {
    if (!skipNothing())
      handle.object.reset(address(), tremula_release);
  }
  template <class A, class B> void read(std::pair<A, B> &pair) {
    read(pair.first);
    read(pair.second);
  }
  template <class T> void read(std::vector<T> &items) {
    items.resize(get<std::size_t>());
    for (T &item : items)
      read(item);
  }
  template <class T> auto read(T &value) -> decltype(value.decode(*this)) { value.decode(*this); }
};

[[noreturn]] inline void raise(const std::string &kind, const std::string &message) {
#define TREMULA_RAISE(name, error)                                                                 \
  if (kind == #name)                                                                               \
  throw error(message)
  TREMULA_RAISE(Application, poplar::application_runtime_error);
  TREMULA_RAISE(Compilation, poplar::graph_program_compilation_error);
  TREMULA_RAISE(Connection, poplar::graph_connection_error);
  TREMULA_RAISE(Constraint, poplar::memory_elem_constraints_error);
  TREMULA_RAISE(ControlProgram, poplar::control_program_error);
  TREMULA_RAISE(File, poplar::file_load_error);
  TREMULA_RAISE(Index, poplar::index_error);
  TREMULA_RAISE(Library, poputil::poplibs_error);
  TREMULA_RAISE(Link, poplar::link_error);
  TREMULA_RAISE(MachineModel, poplar::invalid_machine_model);
  TREMULA_RAISE(Memory, poplar::graph_memory_allocation_error);
  TREMULA_RAISE(ObjectCreation, poplar::graph_object_creation_error);
  TREMULA_RAISE(ObjectLoad, poplar::graph_object_load_error);
  TREMULA_RAISE(Option, poplar::invalid_option);
  TREMULA_RAISE(Overflow, poplar::overflow_error);
  TREMULA_RAISE(Parse, poplar::parse_error);
  TREMULA_RAISE(Replication, poplar::graph_replication_error);
  TREMULA_RAISE(Runtime, poplar::runtime_error);
  TREMULA_RAISE(Stream, poplar::stream_connection_error);
  TREMULA_RAISE(TensorCreation, poplar::tensor_creation_error);
  TREMULA_RAISE(TileMapping, poplar::invalid_tile_mapping);
  TREMULA_RAISE(Type, poplar::type_error);
  TREMULA_RAISE(UnknownField, poplar::unknown_field);
  TREMULA_RAISE(UnknownVertex, poplar::unknown_vertex_type);
  TREMULA_RAISE(WriteConflict, poplar::graph_cycle_error);
#undef TREMULA_RAISE
  throw poplar::poplar_error(message);
}

/// Makes the call `name`, and throws its error as the class that Poplar would.
template <class Result = Nothing, class... Arguments>
Result call(const char *name, const Arguments &...arguments) {
  Writer writer;
  writer.slots.reserve(16);
  writer(arguments...);
  Reader reader(tremula_call(name, writer.slots.data(), writer.slots.size()));
  const Handle answer = reader.get<Handle>();
  if (!reader.skipNothing()) {
    const std::string kind = reader.get<std::string>();
    raise(kind, reader.get<std::string>());
  }
  return reader.get<Result>();
}

} // namespace tremula
