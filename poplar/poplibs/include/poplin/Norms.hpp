// Normalises each channel, which is an entry of the second dimension, over all other dimensions.
#pragma once

#include <popops/ElementWise.hpp>
#include <popops/Reduce.hpp>
#include <poputil/TileMapping.hpp>

namespace poplin {
inline namespace tremula_builtin {

/// Sums each tensor over a group of replicas.
using DistributedNormReduceCallback = std::function<std::vector<poplar::Tensor>(
    poplar::Graph &, const std::vector<poplar::Tensor> &, poplar::program::Sequence &,
    unsigned groupSize, const poplar::DebugContext &, const poplar::OptionFlags &)>;

namespace detail {
inline std::size_t channelsOf(const poplar::Tensor &acts) {
  if (acts.rank() < 2)
    throw poputil::poplibs_error("'" + acts.getDebugStr() + "' of shape " + acts.shapeToString() +
                                 " has no channels to normalise");
  return acts.dim(1);
}
/// `values`, of which each channel has one, in a shape that broadcasts to `acts`.
inline poplar::Tensor perChannel(const poplar::Tensor &values, const poplar::Tensor &acts) {
  if (values.numElements() != channelsOf(acts))
    throw poputil::poplibs_error("'" + values.getDebugStr() +
                                 "' does not have one value for each of " +
                                 std::to_string(acts.dim(1)) + " channels");
  return values.flatten().expand(std::vector<std::size_t>(acts.rank() - 2, 1));
}
inline std::vector<std::size_t> otherDimensions(const poplar::Tensor &acts) {
  channelsOf(acts);
  std::vector<std::size_t> dims(acts.rank());
  std::iota(dims.begin(), dims.end(), 0);
  dims.erase(dims.begin() + 1);
  return dims;
}
inline poplar::Tensor channelSums(poplar::Graph &graph, const poplar::Tensor &acts,
                                  popops::Operation op, float scale, const poplar::Type &type,
                                  poplar::program::Sequence &prog,
                                  const poplar::DebugContext &name) {
  const poplar::Tensor factor = graph.addConstant(poplar::FLOAT, {}, scale, name);
  graph.setTileMapping(factor, 0);
  return popops::reduce(graph, acts, type, otherDimensions(acts), {op, false, factor}, prog, name);
}

/// The elements of a channel in a batch of `normSize`, which several replicas may share.
class Population {
public:
  Population(const poplar::Tensor &acts, const DistributedNormReduceCallback &callback,
             unsigned normSize)
      : allReduce(callback) {
    const std::size_t channels = std::max<std::size_t>(channelsOf(acts), 1), batch = acts.dim(0);
    if (callback && batch > 0 && normSize > batch) {
      if (normSize % batch)
        throw poputil::poplibs_error("a batch of " + std::to_string(normSize) +
                                     " is not a multiple of a replica's " + std::to_string(batch));
      replicas = static_cast<unsigned>(normSize / batch);
    }
    size = static_cast<float>(std::max<std::size_t>(acts.numElements() / channels * replicas, 1));
  }

  poplar::Tensor mean(poplar::Graph &graph, const poplar::Tensor &acts, popops::Operation op,
                      const poplar::Type &type, poplar::program::Sequence &prog,
                      const poplar::DebugContext &name) const {
    const poplar::Tensor share = channelSums(graph, acts, op, 1 / size, type, prog, name);
    return replicas > 1 ? allReduce(graph, {share}, prog, replicas, name, {}).at(0) : share;
  }
  bool isShared() const { return replicas > 1; }
  float besselFactor() const { return size > 1 ? size / (size - 1) : 1; }

private:
  DistributedNormReduceCallback allReduce;
  unsigned replicas = 1;
  float size;
};
} // namespace detail

inline poplar::Tensor createNormGamma(poplar::Graph &graph, const poplar::Tensor &acts,
                                      const poplar::Type &type,
                                      const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, {detail::channelsOf(acts)}, {name, "gamma"});
}
inline poplar::Tensor createNormGamma(poplar::Graph &graph, const poplar::Tensor &acts,
                                      const poplar::DebugContext &name = {}) {
  return createNormGamma(graph, acts, acts.elementType(), name);
}
inline poplar::Tensor createNormBeta(poplar::Graph &graph, const poplar::Tensor &acts,
                                     const poplar::Type &type,
                                     const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, {detail::channelsOf(acts)}, {name, "beta"});
}
inline poplar::Tensor createNormBeta(poplar::Graph &graph, const poplar::Tensor &acts,
                                     const poplar::DebugContext &name = {}) {
  return createNormBeta(graph, acts, acts.elementType(), name);
}
inline std::pair<poplar::Tensor, poplar::Tensor>
createNormParams(poplar::Graph &graph, const poplar::Tensor &acts,
                 const poplar::DebugContext &name = {}) {
  return {createNormGamma(graph, acts, name), createNormBeta(graph, acts, name)};
}

/// The mean and the inverse of the standard deviation. `unbiased` scales `eps` too, as in PopLibs.
inline std::pair<poplar::Tensor, poplar::Tensor>
distributedNormStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
                          poplar::program::Sequence &prog, bool unbiased,
                          const DistributedNormReduceCallback &allReduce, unsigned normSize,
                          bool stable = false, const poplar::Type &partials = poplar::FLOAT,
                          const poplar::DebugContext &name = {}) {
  using namespace popops::expr;
  const detail::Population all(acts, allReduce, normSize);
  const poplar::Type type = acts.elementType();
  poplar::Tensor mean, power;
  if (stable || all.isShared() || (type != poplar::FLOAT && partials != poplar::FLOAT)) {
    mean = all.mean(graph, acts, popops::Operation::ADD, type, prog, {name, "mean"});
    power = all.mean(
        graph, stable ? popops::sub(graph, acts, detail::perChannel(mean, acts), prog, name) : acts,
        popops::Operation::SQUARE_ADD, type == poplar::FLOAT ? type : partials, prog,
        {name, "power"});
  } else {
    TremulaNewView squares{};
    mean = tremula::Site(graph, prog, name)
               .make(tremula_ops_moments, acts, detail::otherDimensions(acts), &squares);
    power = poplar::Tensor::adopt(squares);
  }
  const Cast meanSquare(_1, poplar::FLOAT);
  const Any variance = stable ? Any(meanSquare)
                              : Any(Max(meanSquare - Square(Cast(_2, poplar::FLOAT)), Const(0.0f)));
  return {mean,
          popops::map(
              graph,
              Cast(1.0f / Sqrt((variance + eps) * (unbiased ? all.besselFactor() : 1.0f)), type),
              {power, mean}, prog, {name, "iStdDev"})};
}
inline std::pair<poplar::Tensor, poplar::Tensor>
normStatistics(poplar::Graph &graph, const poplar::Tensor &acts, float eps,
               poplar::program::Sequence &prog, bool unbiased, bool stable = false,
               const poplar::Type &partials = poplar::FLOAT,
               const poplar::DebugContext &name = {}) {
  return distributedNormStatistics(graph, acts, eps, prog, unbiased, nullptr, 0, stable, partials,
                                   name);
}
inline poplar::Tensor normWhiten(poplar::Graph &graph, const poplar::Tensor &acts,
                                 const poplar::Tensor &mean, const poplar::Tensor &iStdDev,
                                 poplar::program::Sequence &prog,
                                 const poplar::DebugContext &name = {}) {
  using namespace popops::expr;
  return popops::map(graph, (_1 - _2) * _3,
                     {acts, detail::perChannel(mean, acts), detail::perChannel(iStdDev, acts)},
                     prog, name);
}
inline poplar::Tensor normalise(poplar::Graph &graph, const poplar::Tensor &whitened,
                                const poplar::Tensor &gamma, const poplar::Tensor &beta,
                                poplar::program::Sequence &prog,
                                const poplar::DebugContext &name = {}) {
  using namespace popops::expr;
  return popops::map(
      graph, _1 * _2 + _3,
      {whitened, detail::perChannel(gamma, whitened), detail::perChannel(beta, whitened)}, prog,
      name);
}

// Gradients. As in PopLibs, they are summed as floats whatever the type of partials.

/// Those of gamma and of beta.
inline std::pair<poplar::Tensor, poplar::Tensor>
normParamGradients(poplar::Graph &graph, const poplar::Tensor &whitened,
                   const poplar::Tensor &grads, poplar::program::Sequence &prog,
                   const poplar::Type & = poplar::FLOAT, const poplar::DebugContext &name = {}) {
  const auto sums = [&](const poplar::Tensor &t) {
    return detail::channelSums(graph, t, popops::Operation::ADD, 1, grads.elementType(), prog,
                               name);
  };
  return {sums(popops::mul(graph, whitened, grads, prog, name)), sums(grads)};
}
inline poplar::Tensor normGradients(poplar::Graph &graph, const poplar::Tensor &grads,
                                    const poplar::Tensor &gamma, poplar::program::Sequence &prog,
                                    const poplar::DebugContext &name = {}) {
  return popops::mul(graph, grads, detail::perChannel(gamma, grads), prog, name);
}
inline poplar::Tensor distributedNormStatisticsGradients(
    poplar::Graph &graph, const poplar::Tensor &whitened, const poplar::Tensor &grads,
    const poplar::Tensor &iStdDev, poplar::program::Sequence &prog,
    const DistributedNormReduceCallback &allReduce, unsigned normSize,
    const poplar::Type & = poplar::FLOAT, const poplar::DebugContext &name = {}) {
  using namespace popops::expr;
  const detail::Population all(whitened, allReduce, normSize);
  const auto mean = [&](const poplar::Tensor &t) {
    return detail::perChannel(
        all.mean(graph, t, popops::Operation::ADD, grads.elementType(), prog, name), t);
  };
  return popops::map(graph, (_1 - _3 - _2 * _4) * _5,
                     {grads, whitened, mean(grads),
                      mean(popops::mul(graph, whitened, grads, prog, name)),
                      detail::perChannel(iStdDev, whitened)},
                     prog, name);
}
inline poplar::Tensor normStatisticsGradients(poplar::Graph &graph, const poplar::Tensor &whitened,
                                              const poplar::Tensor &grads,
                                              const poplar::Tensor &iStdDev,
                                              poplar::program::Sequence &prog,
                                              const poplar::Type &partials = poplar::FLOAT,
                                              const poplar::DebugContext &name = {}) {
  return distributedNormStatisticsGradients(graph, whitened, grads, iStdDev, prog, nullptr, 0,
                                            partials, name);
}

} // namespace tremula_builtin
} // namespace poplin
