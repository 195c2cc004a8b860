// Convolution is not implemented. These declarations let programs that include it build.
#pragma once

#include <poplin/MatMul.hpp>

namespace poplin {

struct ConvParams {
  using Amounts = std::vector<unsigned>;

  struct InputTransform {
    Amounts truncationLower, truncationUpper, dilation, paddingLower, paddingUpper;
    std::vector<bool> flip;
  };
  struct OutputTransform {
    Amounts truncationLower, truncationUpper, stride, paddingLower, paddingUpper;
  };

  ConvParams() = default;
  ConvParams(poplar::Type type, std::size_t batch, const std::vector<std::size_t> &field,
             const std::vector<std::size_t> &kernel, std::size_t inputChannels,
             std::size_t outputChannels, std::size_t groups)
      : ConvParams(type, type, batch, field, kernel, inputChannels, outputChannels, groups) {}
  ConvParams(poplar::Type input, poplar::Type output, std::size_t batch,
             const std::vector<std::size_t> &field, const std::vector<std::size_t> &kernel,
             std::size_t inputChannels, std::size_t outputChannels, std::size_t groups,
             InputTransform ofInput = {}, InputTransform ofKernel = {},
             OutputTransform ofOutput = {})
      : inputType(input), outputType(output), batchSize(batch), inputFieldShape(field),
        kernelShape(kernel), inputChannelsPerConvGroup(inputChannels),
        outputChannelsPerConvGroup(outputChannels), numConvGroups(groups), inputTransform(ofInput),
        kernelTransform(ofKernel), outputTransform(ofOutput) {}

  poplar::Type inputType, outputType;
  std::size_t batchSize = 0;
  std::vector<std::size_t> inputFieldShape, kernelShape;
  std::size_t inputChannelsPerConvGroup = 0, outputChannelsPerConvGroup = 0, numConvGroups = 0;
  InputTransform inputTransform, kernelTransform;
  OutputTransform outputTransform;
};

namespace detail {
[[noreturn]] inline void noConvolution(const std::string &function) {
  throw poputil::poplibs_error("poplin::" + function + ": Tremula does not implement convolution");
}
} // namespace detail

inline poplar::Tensor createInput(poplar::Graph &, const ConvParams &,
                                  const poplar::DebugContext & = {},
                                  const poplar::OptionFlags & = {}, PlanningCache * = nullptr) {
  detail::noConvolution("createInput");
}
inline poplar::Tensor createWeights(poplar::Graph &, const ConvParams &,
                                    const poplar::DebugContext & = {},
                                    const poplar::OptionFlags & = {}, PlanningCache * = nullptr) {
  detail::noConvolution("createWeights");
}
inline poplar::Tensor convolution(poplar::Graph &, const poplar::Tensor &, const poplar::Tensor &,
                                  const ConvParams &, bool, poplar::program::Sequence &,
                                  const poplar::DebugContext & = {},
                                  const poplar::OptionFlags & = {}, PlanningCache * = nullptr) {
  detail::noConvolution("convolution");
}

} // namespace poplin
