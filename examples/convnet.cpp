// Trains a small convolutional network on images in the format of MNIST, and tests it.
// usage: convnet FOLDER [BATCHES]
// The folder holds the four unpacked files of MNIST or Fashion-MNIST.
#include <poplar/DeviceManager.hpp>
#include <poplar/Engine.hpp>
#include <poplin/ConvUtil.hpp>
#include <poplin/codelets.hpp>
#include <popnn/Loss.hpp>
#include <popnn/NonLinearity.hpp>
#include <popnn/Pooling.hpp>
#include <popnn/codelets.hpp>
#include <popops/codelets.hpp>

#include <cmath>
#include <fstream>
#include <iostream>
#include <random>

using namespace poplar;
using namespace poplar::program;
using popnn::NonLinearityType;

constexpr std::size_t tiles = 64, batch = 20, side = 28, classes = 10, testBatches = 50;
constexpr float rate = 0.1f / batch;

/// The bytes of an IDX file that follow its header.
template <class T> std::vector<T> read(const std::string &path, std::streamoff header) {
  std::ifstream file(path, std::ios::binary);
  std::vector<T> values;
  file.seekg(header);
  for (char byte; file.get(byte);)
    values.push_back(static_cast<unsigned char>(byte));
  if (values.size() < batch * testBatches)
    throw std::runtime_error("cannot read " + path);
  return values;
}

struct Samples {
  explicit Samples(const std::string &prefix)
      : pixels(read<float>(prefix + "-images-idx3-ubyte", 16)),
        labels(read<unsigned>(prefix + "-labels-idx1-ubyte", 8)) {
    if (pixels.size() != labels.size() * side * side)
      throw std::runtime_error(prefix + " does not have a 28x28 image for each label");
    for (float &pixel : pixels)
      pixel /= 255;
  }

  void connect(Engine &engine) {
    engine.connectStream("images", pixels.data(), pixels.data() + pixels.size());
    engine.connectStream("labels", labels.data(), labels.data() + labels.size());
  }

  std::vector<float> pixels;
  std::vector<unsigned> labels;
};

/// A convolution with biases. Unless it is the last, a ReLU and a 2x2 maximum follow.
struct Layer {
  Layer(Graph &graph, const Tensor &in, std::size_t channels, std::size_t kernel, bool isLast,
        Sequence &prog)
      : params(FLOAT, batch, {in.dim(2), in.dim(3)}, {kernel, kernel}, in.dim(1), channels, 1),
        pooling(popnn::PoolingType::MAX, params.getOutputFieldShape(), {2, 2}, {2, 2}, {0, 0},
                {0, 0}, channels, batch, FLOAT),
        input(in), weights(poplin::createWeights(graph, params, "weights")) {
    static std::mt19937 random;
    const float bound = std::sqrt(3.0f / float(in.dim(1) * kernel * kernel));
    std::vector<float> values(weights.numElements());
    for (float &value : values)
      value = bound * (float(random() % 2001) / 1000 - 1);
    graph.setInitialValue<float>(weights, values);

    output = sums = poplin::convolution(graph, in, weights, params, false, prog, "forward");
    biases = poplin::createBiases(graph, sums);
    graph.setInitialValue<float>(biases, std::vector<float>(channels));
    poplin::addBias(graph, sums, biases, prog, "bias");
    if (!isLast) {
      popnn::nonLinearityInPlace(graph, NonLinearityType::RELU, sums, prog, "relu");
      output = popnn::pooling::pool(graph, pooling, sums, prog, "pool");
    }
  }

  /// Takes a step down the gradient of the output, and returns that of the input if it is wanted.
  Tensor learn(Graph &graph, Tensor gradient, bool isLast, bool isFirst, Sequence &prog) const {
    if (!isLast) {
      gradient = popnn::pooling::poolInputGradient(graph, pooling, sums, output, gradient, false,
                                                   prog, "unpool");
      gradient = popnn::nonLinearityInputGradient(graph, NonLinearityType::RELU, sums, gradient,
                                                  prog, "relu gradient");
    }
    Tensor earlier;
    if (!isFirst)
      earlier = poplin::convolution(graph, gradient, weights, poplin::getGradientParams(params),
                                    true, prog, "backward");
    poplin::convolutionWeightUpdate(graph, gradient, weights, input, params, -rate, prog, "update");
    poplin::convolutionBiasUpdate(graph, gradient, biases, -rate, {}, prog, "update biases");
    return earlier;
  }

  poplin::ConvParams params;
  popnn::pooling::PoolParams pooling;
  Tensor input, weights, biases, sums, output;
};

/// Each of its programs takes a batch from the streams "images" and "labels".
struct Network {
  explicit Network(Graph graph) {
    popops::addCodelets(graph);
    poplin::addCodelets(graph);
    popnn::addCodelets(graph);
    const auto spread = [&](Type type, std::vector<std::size_t> shape, const char *name) {
      return graph.addVariable(type, shape, VariableMappingMethod::LINEAR, name);
    };
    const Tensor images = spread(FLOAT, {batch, 1, side, side}, "images");
    const Tensor labels = spread(UNSIGNED_INT, {batch}, "labels");
    const Tensor loss = spread(FLOAT, {batch}, "loss");
    const Tensor errors = spread(FLOAT, {batch, classes}, "errors");
    const Tensor correct = spread(UNSIGNED_INT, {1}, "correct");
    graph.setInitialValue(correct, 0u);
    graph.createHostRead("correct", correct);

    Sequence forward{Copy(graph.addHostToDeviceFIFO("images", FLOAT, images.numElements()), images),
                     Copy(graph.addHostToDeviceFIFO("labels", UNSIGNED_INT, batch), labels)};
    const Layer first(graph, images, 8, 5, false, forward);
    const Layer second(graph, first.output, 16, 3, false, forward);
    const Layer last(graph, second.output, classes, second.output.dim(2), true, forward);
    const Tensor scores = last.output.reshape({batch, classes});
    const Function predict = graph.addFunction(forward);

    train.add(Call(predict));
    const Tensor chances =
        popnn::nonLinearity(graph, NonLinearityType::SOFTMAX_STABLE, scores, train, "softmax");
    train.add(popnn::calcLoss(graph, chances, labels, loss, errors, popnn::CROSS_ENTROPY_LOSS));
    Tensor gradient = last.learn(graph, errors.reshape(last.output.shape()), true, false, train);
    gradient = second.learn(graph, gradient, false, false, train);
    first.learn(graph, gradient, false, true, train);
    score = {Call(predict), popnn::calcAccuracy(graph, scores, labels, correct)};
  }

  Sequence train, score;
};

int main(int count, char **arguments) try {
  if (count < 2)
    throw std::runtime_error("usage: convnet FOLDER [BATCHES]");
  const std::string folder = arguments[1];
  const unsigned batches = count > 2 ? static_cast<unsigned>(std::stoul(arguments[2])) : 300;
  Samples training(folder + "/train"), test(folder + "/t10k");

  const Device device = DeviceManager::createDeviceManager().getDevices(TargetType::IPU, 1).front();
  device.attach();
  Graph whole(device.getTarget());
  const Network network(whole.createVirtualGraph(tiles));

  Engine engine(whole, {Repeat(batches, network.train), Repeat(testBatches, network.score)});
  engine.load(device);
  training.connect(engine);
  engine.run(0);
  test.connect(engine);
  engine.run(1);
  unsigned right = 0;
  engine.readTensor("correct", &right, &right + 1);
  std::cout << right << " of " << batch * testBatches << " test images are right after " << batches
            << " batches\n";
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
