// The state of the hardware's random generators: four words for each worker of each tile.
#pragma once

#include <poplar/Graph.hpp>

namespace poplar {

inline Tensor getHwSeeds(Graph &graph, program::Sequence &prog, const DebugContext &name = {}) {
  return tremula::operation<Tensor>("ops.generator_states", graph, prog, name);
}
inline void setHwSeeds(Graph &graph, const Tensor &seeds, program::Sequence &prog,
                       const DebugContext &name = {}) {
  tremula::operation("ops.set_generator_states", graph, prog, name, seeds);
}

} // namespace poplar
