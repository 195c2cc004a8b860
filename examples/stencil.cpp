// Heat diffusion on a torus, with one block of the grid on each of an IPU's 1,472 tiles. Before
// each step the tiles exchange the edges of their blocks. The result is checked against the host.
#include <poplar/DeviceManager.hpp>
#include <poplar/Engine.hpp>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <vector>

using namespace poplar;

constexpr std::size_t side = 16, down = 32, across = 46, steps = 100;
constexpr std::size_t height = down * side, width = across * side;

static Tensor blockOf(const Tensor &grid, std::size_t i, std::size_t j) {
  return grid.reshape({down, side, across, side}).dimShuffle({0, 2, 1, 3})[i % down][j % across];
}

static program::Execute diffuse(Graph &graph, const Tensor &from, const Tensor &to) {
  const ComputeSet step = graph.addComputeSet("diffuse " + from.getDebugStr());
  for (unsigned tile = 0; tile < down * across; ++tile) {
    const std::size_t i = down + tile / across, j = across + tile % across;
    const VertexRef vertex =
        graph.addVertex(step, "Diffuse",
                        {{"block", blockOf(from, i, j).flatten()},
                         {"north", blockOf(from, i - 1, j)[side - 1]},
                         {"south", blockOf(from, i + 1, j)[0]},
                         {"west", blockOf(from, i, j - 1).transpose()[side - 1]},
                         {"east", blockOf(from, i, j + 1).transpose()[0]},
                         {"next", blockOf(to, i, j).flatten()}});
    graph.setTileMapping(vertex, tile);
    graph.setTileMapping(blockOf(to, i, j), tile);
  }
  return program::Execute(step);
}

static std::vector<float> diffuseOnHost(std::vector<float> grid) {
  std::vector<float> next(grid.size());
  const auto at = [&](std::size_t y, std::size_t x) {
    return grid[y % height * width + x % width];
  };
  for (std::size_t step = 0; step < steps; ++step, grid.swap(next))
    for (std::size_t y = height; y < 2 * height; ++y)
      for (std::size_t x = width; x < 2 * width; ++x)
        next[(y - height) * width + x - width] =
            0.5f * at(y, x) + 0.125f * (at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1));
  return grid;
}

int main() {
  using Clock = std::chrono::steady_clock;
  const auto started = Clock::now();
  const Device device = DeviceManager::createDeviceManager().getDevices(TargetType::IPU, 1).front();
  device.attach();

  Graph graph(device);
  graph.addCodelets(
      std::filesystem::path(__FILE__).replace_filename("codelets/diffuse.cpp").string(),
      CodeletFileType::Auto, "-O2");
  const Tensor even = graph.addVariable(FLOAT, {height, width}, "even");
  const Tensor odd = graph.addVariable(FLOAT, {height, width}, "odd");
  graph.createHostWrite("grid", even);
  graph.createHostRead("grid", even);
  const program::Sequence twoSteps{diffuse(graph, even, odd), diffuse(graph, odd, even)};
  Engine engine(graph, program::Repeat(steps / 2, twoSteps));
  engine.load(device);

  std::vector<float> initial(height * width), result(height * width);
  for (std::size_t i = 0; i < initial.size(); ++i)
    initial[i] = static_cast<float>(i * i % 1009);
  engine.writeTensor("grid", initial.data(), initial.data() + initial.size());
  const auto loaded = Clock::now();
  engine.run();
  const auto finished = Clock::now();
  engine.readTensor("grid", result.data(), result.data() + result.size());

  engine.printProfileSummary(std::cout);
  const bool same = result == diffuseOnHost(initial);
  const std::chrono::duration<double> compiling = loaded - started, running = finished - loaded;
  std::cout << '\n'
            << steps << " steps of a " << height << " by " << width << " grid on " << down * across
            << " tiles " << (same ? "match the host bit for bit.\n" : "DIFFER from the host.\n")
            << "Compiled in " << compiling.count() << " s, and ran in " << running.count()
            << " s.\n";
  return same ? 0 : 1;
}
