// Compiled programs.
#pragma once

#include <poplar/Graph.hpp>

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
  if (progress)
    progress(0, 100);
  Executable executable = tremula::call<Executable>("graph.compile", graph, programs, options);
  if (progress)
    progress(100, 100);
  return executable;
}

} // namespace poplar
