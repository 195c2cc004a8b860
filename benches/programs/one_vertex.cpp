// The smallest Poplar program, on a whole IPU. It is also its own codelet, and prints the most
// memory that it used, in KiB.
#ifdef __POPC__
#include <poplar/Vertex.hpp>

struct Answer : poplar::Vertex {
  poplar::Output<int> out;
  void compute() { *out = 42; }
};
#else
#include <iostream>
#include <poplar/DeviceManager.hpp>
#include <poplar/Engine.hpp>
#include <sys/resource.h>

int main() {
  auto devices =
      poplar::DeviceManager::createDeviceManager().getDevices(poplar::TargetType::IPU, 1);
  poplar::Device &device = devices.front();
  device.attach();
  poplar::Graph graph(device);
  graph.addCodelets(__FILE__);
  const poplar::Tensor out = graph.addVariable(poplar::INT, {}, "out");
  const poplar::ComputeSet step = graph.addComputeSet("answer");
  graph.setTileMapping(out, 0);
  graph.setTileMapping(graph.addVertex(step, "Answer", {{"out", out}}), 0);
  graph.createHostRead("out", out);

  poplar::Engine engine(graph, poplar::program::Execute(step));
  engine.load(device);
  engine.run(0);
  int answer = 0;
  engine.readTensor("out", &answer, &answer + 1);

  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::cout << usage.ru_maxrss;
  return answer != 42;
}
#endif
