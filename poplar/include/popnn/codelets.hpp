// Adds the vertices that programs name themselves. Operations add their own.
#pragma once

#include <tremula/Library.hpp>

namespace popnn {

inline void addCodelets(poplar::Graph &graph) { tremula::call("graph.add_popnn", graph); }

} // namespace popnn
