// The library operations that the headers compose from others.
#include "harness.hpp"

#include <gcl/Collectives.hpp>
#include <poplin/Cholesky.hpp>
#include <poplin/MeshGrid.hpp>
#include <poplin/experimental/QRFactorization.hpp>
#include <popnn/BatchNorm.hpp>
#include <popnn/InstanceNorm.hpp>
#include <popnn/LayerNorm.hpp>
#include <popops/CircBuf.hpp>
#include <popops/GatherStatistics.hpp>
#include <popops/NormaliseImage.hpp>
#include <popops/Scatter.hpp>
#include <popops/SequenceSlice.hpp>
#include <poputil/VarStructure.hpp>
#include <poputil/cyclesTables.hpp>

using namespace popops;
using poputil::poplibs_error;

TEST(normalisationsAndTheirGradients) {
  using namespace popnn;
  Rig rig;
  Graph &graph = rig.graph;
  const Tensor acts = rig.tensor(Floats{1, 10, 1, 18, 5, 10, 5, 18}, {4, 2}),
               gamma = rig.tensor(Floats{2, 4}), beta = rig.tensor(Floats{0, 1}),
               grads = rig.tensor(Floats{4, 0, 0, 0, 0, 0, 0, 8}, {4, 2});
  const auto batch = bn::batchNormStatistics(graph, acts, 0, rig.prog, false);
  rig.expect(concat(batch.first, batch.second), Floats{3, 14, 0.5, 0.25});
  const auto both =
      bn::batchNormalise(graph, acts, gamma, beta, batch.first, batch.second, rig.prog);
  rig.expect(both.first, Floats{-2, -3, -2, 5, 2, -3, 2, 5});
  rig.expect(bn::batchNormGradients(graph, both.second, grads, batch.second, gamma, rig.prog),
             Floats{2, 0, -2, -4, 0, 0, 0, 4});
  const auto deltas = bn::batchNormParamGradients(graph, both.second, grads, rig.prog);
  bn::batchNormParamUpdate(graph, deltas.first, deltas.second, 0.5f, gamma, beta, rig.prog);
  rig.expect(concat(gamma, beta), Floats{0, 8, 2, 5});

  const Tensor wide = rig.tensor(Floats{0, 2, 4, 6, 10, 18, 26, 34}, {2, 4});
  rig.expect(ln::layerNormStatistics(graph, wide, 0, rig.prog, false).first, Floats{3, 22});
  const auto ofLong = ln::layerNormStatistics(graph, wide.broadcast(4, 1), 4, rig.prog, false);
  rig.expect(concat(ofLong.first, ofLong.second.slice(0, 1)), Floats{3, 22, 1.0f / 3});
  for (const bool strided : {false, true}) {
    const OptionFlags options{{"groupNormStridedChannelGrouping", strided ? "true" : "false"}};
    const auto groups =
        gn::groupNormStatistics(graph, wide, 0, rig.prog, 2, false, true, FLOAT, "", options);
    rig.expect(groups.first, strided ? Floats{2, 4, 18, 26} : Floats{1, 5, 14, 30});
    rig.expect(gn::groupNormWhiten(graph, wide, groups.first, groups.second, rig.prog, "", options),
               strided ? Floats{-1, -1, 1, 1, -1, -1, 1, 1} : Floats{-1, 1, -1, 1, -1, 1, -1, 1});
  }
  // The variance of the first two is 1. With eps it is 2, and unbiased 4.
  rig.expect(in::instanceNormStatistics(graph, wide.reshape({2, 2, 2}), 1, rig.prog, true, false)
                 .second[0],
             Floats{0.5});
  CHECK_THROWS(poplibs_error, "do not make 3 groups",
               gn::groupNormStatistics(graph, wide, 0, rig.prog, 3, false));
  rig.run();
}

TEST(replicasShareTheStatisticsOfABatch) {
  Rig rig(2, 2);
  const Tensor index = rig.graph.addReplicationIndexConstant();
  rig.graph.setTileMapping(index, 0);
  const auto sum = [](Graph &graph, const std::vector<Tensor> &parts, Sequence &prog, unsigned,
                      const DebugContext &, const OptionFlags &) {
    return gcl::allReduceCrossReplica(graph, parts, gcl::CollectiveOperator::ADD, prog);
  };
  const auto statistics = popnn::bn::distributedBatchNormStatistics(
      rig.graph, cast(rig.graph, index, FLOAT, rig.prog).reshape({1, 1}), 0, rig.prog, false, sum,
      2);
  rig.expect(concat(statistics.first, statistics.second), Floats{0.5, 2, 0.5, 2});
  rig.run();
}

TEST(factorsAndTriangularSystems) {
  using namespace poplin;
  Rig rig;
  Graph &graph = rig.graph;
  const Tensor square = rig.tensor(Floats{4, 2, 6, 2, 2, 5, 6, 5, 29}, {3, 3});
  const Tensor l = cholesky(graph, square, true, rig.prog);
  rig.expect(l, Floats{2, 0, 0, 1, 1, 0, 3, 2, 4});
  rig.expect(cholesky(graph, square, false, rig.prog), Floats{2, 1, 3, 0, 1, 2, 0, 0, 4});
  rig.expect(triangularMask(graph, square, false, true, rig.prog),
             Floats{1, 2, 6, 0, 1, 5, 0, 0, 1});

  const Tensor forward = rig.tensor(Floats{2, 3, 19}, {3, 1}),
               backward = rig.tensor(Floats{13, 8, 12}, {3, 1});
  for (const Tensor &x :
       {triangularSolve(graph, l, forward, true, true, false, rig.prog),
        triangularSolve(graph, l.transpose(), backward, true, false, false, rig.prog),
        triangularSolve(graph, l, backward.transpose(), false, true, false, rig.prog),
        triangularSolve(graph, square, rig.tensor(Floats{1, 4, 19}, {1, 3}), false, false, true,
                        rig.prog)})
    rig.expect(x, Floats{1, 2, 3});
  CHECK_THROWS(poplibs_error, "square matrices", cholesky(graph, forward, true, rig.prog));
  const Tensor r = rig.tensor(Floats{0, 3, 0, 0, 2, 5}, {3, 2}),
               q = rig.tensor(Floats{1, 0, 0, 0, 1, 0, 0, 0, 1}, {3, 3});
  experimental::QRFactorization(graph, r, q, rig.prog);
  rig.expect(r, Floats{-2, -5, 0, -3, 0, 0});
  rig.expect(q, Floats{0, -1, 0, 0, 0, 1, -1, 0, 0});
  const auto grid = meshgrid2d(graph, linspace(graph, FLOAT, 0, 1, 3), rig.tensor(Floats{7, 8}));
  rig.expect(add(graph, grid[0], grid[1], rig.prog), Floats{7, 7.5, 8, 8, 8.5, 9});
  rig.run();
}

TEST(scattersHistogramsAndRuns) {
  Rig rig;
  Graph &graph = rig.graph;
  const Tensor indices = rig.tensor(Ints{2, 0, 2}),
               updates = rig.tensor(Ints{1, 2, 3, 4, 5, 6}, {3, 2});
  const Tensor rows = rig.tensor(Ints(9, 9), {3, 3}), columns = rig.tensor(Ints(6, 10), {2, 3});
  scatter(graph, rows, indices, updates, 1, {1}, {0}, {0}, rig.prog);
  rig.expect(rows, Ints{3, 4, 9, 9, 9, 9, 5, 6, 9});
  UpdateComputationFunc sum = [](Graph &g, Tensor &a, Tensor &b, Sequence &prog) {
    return add(g, a, b, prog);
  };
  scatter(graph, columns, indices, updates.transpose(), 1, {0}, {1}, {1}, sum, rig.prog);
  rig.expect(columns, Ints{13, 10, 16, 14, 10, 18});

  const Tensor samples = rig.tensor(Floats{-3, 0, 1, 1.5, 2, 7}), levels = rig.tensor(Floats{1, 2}),
               totals = rig.tensor(Floats{10, 10, 10});
  rig.expect(histogram(graph, samples, levels, true, rig.prog), Words{1, 2, 3});
  histogram(graph, samples, totals, true, levels, false, rig.prog);
  rig.expect(totals, Floats{12, 12, 12});

  for (const bool zeroUnused : {false, true}) {
    const Tensor out = rig.tensor(Floats(5, 9), {5, 1});
    sequenceSlice(graph, samples.expand({1}), out, rig.tensor(Words{2, 1}), rig.tensor(Words{4, 0}),
                  rig.tensor(Words{1, 4}), zeroUnused, rig.prog);
    rig.expect(out, zeroUnused ? Floats{0, 2, 7, 0, -3} : Floats{9, 2, 7, 9, -3});
  }
  CircBuf last(graph, INT, 2, {2});
  for (unsigned row = 0; row < 3; ++row)
    last.add(updates[row], rig.prog);
  rig.expect(concat(last.prev(0, rig.prog), last.prev(1, rig.prog)), Ints{5, 6, 3, 4});
  const Tensor ones = rig.tensor(Floats{1, 1, 1});
  rig.expect(normaliseImage(graph, rig.prog, samples.reshape({2, 3}), 2, ones, samples.slice(2, 5)),
             Floats{-7, -1.5, 2, 0, 2, 4.5, 26, 0});
  rig.run();
}

TEST(partitionsAndSplits) {
  using namespace poputil;
  Rig rig(2);
  const Tensor t = createPartitionableTensor(rig.graph, FLOAT, {3, 4}, {2, 2});
  Sizes sizes;
  iterateTensorPartitions(t, {2, 2}, [&](const Sizes &index, const Tensor &part) {
    CHECK(part.isContiguous());
    sizes.push_back(part.numElements());
    rig.graph.setTileMapping(part, static_cast<unsigned>(index[0] * 4 + index[1]));
  });
  CHECK(sizes == Sizes{4, 2, 4, 2} && t.shape() == Sizes{3, 4});
  CHECK(dimIsSplitOverIPUs(rig.graph, t, 0) && !dimIsSplitOverIPUs(rig.graph, t, 1));
  CHECK(dimIsSplitOverTiles(rig.graph, t, 1) && !dimIsSplitOverTiles(rig.graph, t.slice(0, 2), 0));
  const auto clone = cloneAndExpandAliasing(rig.graph, t.broadcast(8, 0), 7);
  CHECK(!clone.first.containsAliases() && clone.second == 2);
  CHECK(rig.graph.getTileMapping(clone.first)[7] == std::vector<Interval>{{0, 32}});
  CHECK(calculateUnshufflingIntervals({{5, 8}, {0, 5}}) == std::vector<Interval>{{3, 8}, {0, 3}});
  CHECK(transformTileIndex(1, 8, 3, true) == 6 && invTransformTileIndex(6, 8, 3, true) == 1 &&
        transformTileIndex(1, 8, 3, false) == 4);
}

static VertexPerfEstimate estimateScale(const VertexIntrospector &vertex, const Target &target,
                                        const Type &type) {
  CODELET_FIELD(in);
  return in.size() * target.getTypeSize(type);
}

TEST(tablesOfEstimators) {
  using namespace poputil::internal;
  Rig rig;
  const VertexRef scale = rig.graph.addVertex(rig.graph.addComputeSet(), "Scale<float>",
                                              {{"in", rig.tensor(Floats{1, 2, 3})}});
  registerPerfFunctions(rig.graph, {makePerfEstimatorEntry("Scale", estimateScale, FLOAT)});
  CHECK(rig.graph.getPerfEstimate(scale).cycles == 12);
}
