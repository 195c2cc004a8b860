// Sets tiles aside for input and output.
#pragma once

#include <tremula/Library.hpp>

namespace gcl {

/// Collectives need no tiles of their own here. This is the least that makes a virtual graph of a
/// pair.
inline unsigned getMinIoTiles(const poplar::Graph &) { return 2; }

/// `count` tiles of each IPU, from the `offset`th. All tiles reach the host equally well here.
inline std::vector<unsigned> perIPUTiles(const poplar::Graph &graph, unsigned offset,
                                         unsigned count, bool /*sorted*/ = true,
                                         bool /*tilePairs*/ = true) {
  if (std::uint64_t(offset) + count > graph.getTarget().getTilesPerIPU())
    throw poputil::poplibs_error("an IPU has no " + std::to_string(count) + " tiles from tile " +
                                 std::to_string(offset));
  std::vector<unsigned> tiles(count);
  std::iota(tiles.begin(), tiles.end(), offset);
  return tiles;
}

} // namespace gcl
