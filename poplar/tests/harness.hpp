// Registers and checks the C++ tests. Every expected value is worked out by hand or on the host.
#pragma once

#include <poplar/Engine.hpp>
#include <poplar/IPUModel.hpp>
#include <poputil/TileMapping.hpp>

#include <typeinfo>

using namespace poplar;
using namespace poplar::program;

using Floats = std::vector<float>;
using Ints = std::vector<int>;
using Words = std::vector<unsigned>;
using Sizes = std::vector<std::size_t>;

bool registerTest(const char *name, void (*test)());
void check(bool holds, const char *file, int line, const std::string &claim);

#define TEST(name)                                                                                 \
  static void name();                                                                              \
  static const bool name##Registered = registerTest(#name, name);                                  \
  static void name()

#define CHECK(...) check((__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

// The statement must throw exactly `Error`, with `words` in its message.
#define CHECK_THROWS(Error, words, ...)                                                            \
  try {                                                                                            \
    __VA_ARGS__;                                                                                   \
    check(false, __FILE__, __LINE__, "nothing was thrown");                                        \
  } catch (const std::exception &e) {                                                              \
    check(typeid(e) == typeid(Error) && std::strstr(e.what(), words), __FILE__, __LINE__,          \
          std::string(typeid(e).name()) + ": " + e.what());                                        \
  }

/// A graph on IPUs of four tiles, with the vertices of codelets.cpp, and a program to add to.
struct Rig {
  explicit Rig(unsigned ipus = 1, unsigned replicas = 1);

  /// A variable that holds `values`, spread over the tiles.
  template <class T>
  Tensor tensor(const std::vector<T> &values, const Sizes &shape = {}, const char *name = "") {
    const Tensor t = graph.addVariable(equivalent_device_type<T>().value,
                                       shape.empty() ? Sizes{values.size()} : shape, name);
    poputil::mapTensorLinearly(graph, t, 1, 1);
    graph.setInitialValue(t, values);
    return t;
  }

  /// What `t` must hold, on each replica in turn, when the program has run.
  template <class T>
  void expect(const Tensor &t, const std::vector<T> &values, int line = __builtin_LINE(),
              const char *file = __builtin_FILE()) {
    const std::string name = std::to_string(checks.size());
    graph.createHostRead(name, t);
    checks.push_back([=](Engine &engine) {
      std::vector<T> found(values.size());
      engine.readTensor(name, found.data(), found.data() + found.size());
      std::ostringstream text;
      for (const T &value : found)
        text << ' ' << +value;
      check(found == values, file, line, "the tensor holds" + text.str());
    });
  }

  Engine load();
  void run(Engine &engine);
  void run();

  Device device;
  Graph graph;
  Sequence prog;
  std::vector<std::function<void(Engine &)>> checks;
};
