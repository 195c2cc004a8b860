// Compiled programs.
#pragma once

#include <poplar/Graph.hpp>
#include <tremula/Callback.hpp>

namespace poplar {

class Executable {
public:
  void serialize(std::ostream &out) const {
    out << tremula::call<std::string>("executable.serialize", handle);
  }

  static Executable deserialize(std::istream &in) {
    std::ostringstream file;
    file << in.rdbuf();
    return tremula::call<Executable>("host.deserialize", file.str());
  }
  static Executable deserialize(std::istream &&in) { return deserialize(in); }

  void encode(tremula::Writer &writer) const { writer(handle); }
  void decode(tremula::Reader &reader) { handle = reader.get<tremula::Handle>(); }

private:
  tremula::Handle handle;
};

/// Is told how much of how much is done.
using ProgressFunc = std::function<void(int, int)>;

inline Executable compileGraph(const Graph &graph, ArrayRef<program::Program> programs,
                               const OptionFlags &options = {}, ProgressFunc progress = {},
                               const DebugContext & = {}) {
  if (!progress)
    return tremula::call<Executable>("graph.compile", graph, programs, options, tremula::Nothing());
  using Buffers = tremula::Callback::Buffers;
  std::exception_ptr thrown;
  const tremula::Callback report(
      [&](const Buffers &percent, const Buffers &) {
        progress(*static_cast<const unsigned char *>(percent[0].data), 100);
      },
      thrown);
  try {
    return tremula::call<Executable>("graph.compile", graph, programs, options, report);
  } catch (...) {
    if (thrown)
      std::rethrow_exception(thrown);
    throw;
  }
}

} // namespace poplar
