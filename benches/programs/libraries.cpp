// Work for whichever PopLibs it is built against. For each line of input it does that work once,
// and prints the CPU seconds that it took and a number by which to check it.
// usage: libraries [train | float SIDE | half SIDE]
// With no argument it says which PopLibs that is.
#define main example
#include "../../examples/convnet.cpp"
#undef main

#include <poplin/MatMul.hpp>

#include <algorithm>
#include <ctime>

namespace {

std::vector<float> fractions(std::size_t count) {
  std::minstd_rand random;
  std::vector<float> values(count);
  for (float &value : values)
    value = float(random() % 2048) / 2048;
  return values;
}

template <class Check> void serve(Engine &engine, Check check) {
  for (std::string line; std::getline(std::cin, line);) {
    const std::clock_t start = std::clock();
    engine.run(0);
    const double seconds = double(std::clock() - start) / CLOCKS_PER_SEC;
    std::cout << seconds << ' ' << check() << std::endl;
  }
}

/// The number is the share of its one batch that the network gets right.
void train(const Device &device, Graph &whole) {
  const Network network(whole.createVirtualGraph(tiles));
  std::vector<float> pixels = fractions(batch * side * side);
  std::vector<unsigned> labels(batch);
  for (unsigned image = 0; image < batch; ++image)
    labels[image] = image % classes;
  Engine engine(whole, {network.train, network.score});
  engine.load(device);
  engine.connectStream("images", pixels.data());
  engine.connectStream("labels", labels.data());
  unsigned right = 0;
  serve(engine, [&] {
    const unsigned before = right;
    engine.run(1);
    engine.readTensor("correct", &right, &right + 1);
    return double(right - before) / batch;
  });
}

/// The number is the largest error in the first row of the product.
void multiply(const Device &device, Graph &graph, Type type, std::size_t size) {
  popops::addCodelets(graph);
  poplin::addCodelets(graph);
  const std::vector<std::size_t> shape{size, size};
  const Tensor a = poplin::createMatMulInputLHS(graph, type, shape, shape, "a");
  const Tensor b = poplin::createMatMulInputRHS(graph, type, shape, shape, "b");
  Sequence program;
  graph.createHostRead("row", poplin::matMul(graph, a, b, program, type)[0]);
  graph.createHostWrite("a", a);
  graph.createHostWrite("b", b);
  Engine engine(graph, program);
  engine.load(device);

  std::vector<float> values = fractions(size * size), row(size);
  for (float &value : values)
    value -= 0.5f;
  std::vector<float> stored = values;
  if (type == HALF)
    copyFloatToDeviceHalf(device.getTarget(), values.data(), stored.data(), values.size());
  char *bytes = reinterpret_cast<char *>(stored.data());
  const std::size_t rowBytes = size * device.getTarget().getTypeSize(type);
  for (const char *name : {"a", "b"})
    engine.writeTensor(name, bytes, bytes + size * rowBytes);
  serve(engine, [&] {
    engine.readTensor("row", bytes, bytes + rowBytes);
    if (type == HALF)
      copyDeviceHalfToFloat(device.getTarget(), bytes, row.data(), size);
    for (std::size_t column = 0; column < size; ++column) {
      float error = type == HALF ? row[column] : stored[column];
      for (std::size_t i = 0; i < size; ++i)
        error -= values[i] * values[i * size + column];
      row[column] = std::abs(error);
    }
    return *std::max_element(row.begin(), row.end());
  });
}

} // namespace

int main(int count, char **arguments) {
  if (count == 1) {
#if __has_include(<popnn/Lstm.hpp>)
    std::cout << "Graphcore's PopLibs\n";
#else
    std::cout << "the built-in libraries\n";
#endif
    return 0;
  }
  const Device device = DeviceManager::createDeviceManager().getDevices(TargetType::IPU, 1).front();
  device.attach();
  Graph graph(device.getTarget());
  if (count > 2)
    multiply(device, graph, arguments[1] == std::string("half") ? HALF : FLOAT,
             std::stoul(arguments[2]));
  else
    train(device, graph);
}
