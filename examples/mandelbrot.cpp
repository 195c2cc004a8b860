// A program to profile: it zooms into the Mandelbrot set, and counts the points on its contours.
// Each tile has four neighbouring rows, so tiles in the middle have most of the work. With the
// argument "dealt", rows are dealt out in turn, which evens that out and takes more exchange.
#include <poplar/DeviceManager.hpp>
#include <poplar/Engine.hpp>
#include <popops/ElementWise.hpp>
#include <popops/Reduce.hpp>

#include <filesystem>
#include <iostream>

using namespace poplar;

constexpr std::size_t tiles = 1472, rowsOnATile = 4, rows = tiles * rowsOnATile, columns = 48;
constexpr unsigned frames = 4;

int main(int count, char **arguments) {
  const bool dealt = count > 1 && arguments[1] == std::string("dealt");
  const Device device = DeviceManager::createDeviceManager().getDevices(TargetType::IPU, 1).front();
  device.attach();
  Graph graph(device);
  graph.addCodelets(
      std::filesystem::path(__FILE__).replace_filename("codelets/mandelbrot.cpp").string());

  const Tensor radius = graph.addVariable(FLOAT, {}, "radius");
  const Tensor counts = graph.addVariable(UNSIGNED_INT, {rows, columns}, "counts");
  const Tensor edges = graph.addVariable(UNSIGNED_INT, {rows, columns}, "edges");
  graph.setTileMapping(radius, 0);
  graph.setInitialValue(radius, 2.5f);
  const ComputeSet escape = graph.addComputeSet("escape"), outline = graph.addComputeSet("outline");
  for (std::size_t row = 0; row < rows; ++row) {
    const auto tile = static_cast<unsigned>(dealt ? row % tiles : row / rowsOnATile);
    const VertexRef first =
        graph.addVertex(escape, "Escape", {{"radius", radius}, {"counts", counts[row]}});
    graph.setInitialValue(first["height"], 2.0f * static_cast<float>(row) / rows - 1.0f);
    const VertexRef second = graph.addVertex(outline, "Outline",
                                             {{"above", counts[(row + rows - 1) % rows]},
                                              {"row", counts[row]},
                                              {"below", counts[(row + 1) % rows]},
                                              {"edges", edges[row]}});
    for (const VertexRef &vertex : {first, second})
      graph.setTileMapping(vertex, tile);
    for (const Tensor &tensor : {counts, edges})
      graph.setTileMapping(tensor[row], tile);
  }

  program::Sequence frame{program::Execute(escape), program::Execute(outline)};
  graph.createHostRead(
      "points", popops::reduce(graph, edges, {0, 1}, popops::Operation::ADD, frame, "count"));
  popops::mulInPlace(graph, radius, 0.7f, frame, "zoom");
  Engine engine(graph, program::Repeat(frames, frame));
  engine.loadAndRun(device);
  unsigned points = 0;
  engine.readTensor("points", &points, &points + 1);
  std::cout << "The last frame has " << points << " points on contours.\n";
}
