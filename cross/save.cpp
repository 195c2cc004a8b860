// Saves an executable that does what hosts tend to do differently, and an input for it. The input
// has every kind of number, and the passes are long enough to be translated and widened.
#include <poplar/Engine.hpp>
#include <poplar/IPUModel.hpp>
#include <poplin/MatMul.hpp>
#include <popops/Cast.hpp>
#include <popops/ElementWise.hpp>
#include <popops/Reduce.hpp>
#include <poprand/RandomGen.hpp>
#include <poputil/TileMapping.hpp>

#include <fstream>
#include <random>

using namespace poplar;

constexpr std::size_t ROWS = 256, COLUMNS = 256, ORDINARY_ROWS = 128;

void writeInput() {
  const std::uint32_t edges[] = {0,          0x80000000, 1,          0x007fffff, 0x00800000,
                                 0x3f7fffff, 0x477ff000, 0x4f000000, 0x7f7fffff, 0x7f800000,
                                 0xff800000, 0x7f800001, 0xffc00000};
  std::mt19937 random;
  std::ofstream file("in.bin", std::ios::binary);
  for (std::size_t i = 0; i < ROWS * COLUMNS; ++i) {
    std::uint32_t word = random();
    if (i < ORDINARY_ROWS * COLUMNS)
      word = (word & 0x81ffffff) | 0x3e000000;
    else if (word % 4 == 0)
      word = edges[random() % std::size(edges)];
    file.write(reinterpret_cast<const char *>(&word), sizeof word);
  }
}

int main() {
  IPUModel model;
  model.tilesPerIPU = 32;
  Graph graph(model.createDevice().getTarget());
  program::Sequence prog;
  const Tensor in = graph.addVariable(FLOAT, {ROWS, COLUMNS}, "in");
  poputil::mapTensorLinearly(graph, in);

  std::vector<Tensor> results;
  const auto keep = [&](const Tensor &t) {
    results.push_back(popops::cast(graph, t, FLOAT, prog).flatten());
  };
  for (const Type &type : {FLOAT, HALF}) {
    using namespace popops::expr;
    const Tensor x = popops::cast(graph, in, type, prog), y = x.reverse(1);
    keep(popops::map(graph, _1 * _2 + _1, {x, y}, prog));
    keep(popops::map(graph, Max(_1 / _2, Tanh(_1)), {x, y}, prog));
    keep(popops::map(graph, Log(Abs(_1)) - Exp(_2), {x, y}, prog));
    keep(popops::reduce(graph, x, {1}, popops::Operation::ADD, prog));
    keep(poplin::matMul(graph, x, x.slice(0, 16).transpose(), prog));
  }
  keep(popops::cast(graph, in, INT, prog));
  keep(poprand::logUniform(graph, nullptr, 0, in, HALF, 1.5, 1000.1, prog));
  graph.createHostWrite("in", in);
  graph.createHostRead("out", concat(results));

  std::ofstream file("saved.exe", std::ios::binary);
  compileGraph(graph, {prog}).serialize(file);
  writeInput();
}
