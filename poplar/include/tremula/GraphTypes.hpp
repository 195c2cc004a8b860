// The enumerations and small types that Graph's calls take.
#pragma once

#include <poplar/GraphElements.hpp>
#include <poplar/Tensor.hpp>

namespace poplar {

enum class CodeletFileType {
  PreprocessedAsmSource,
  AsmSource,
  CSource,
  CppSource,
  IrSource,
  Object,
  Auto
};
enum class SerializationFormat { Binary, JSON };
enum class VariableMappingMethod { NONE, LINEAR };

enum class TensorCloneMethod {
  PRESERVE_ORDER_AND_ALIASES,
  CREATE_NEW_ORDER,
  PRESERVE_ORDER_UNLESS_ALIASES,
  GATHER_AND_PRESERVE_TILE_ORDER_AND_ALIASES
};
enum class TensorCloneDuplicationMethod {
  DUPLICATE_BY_OUTER_DIMENSION,
  DUPLICATE_BY_TILE_CONTIGUOUS_REGION
};

struct replication_factor {
  explicit replication_factor(unsigned replicas) : value(replicas) {}
  unsigned value;
};

/// Accepted and not needed: the emulator counts the cycles of the code itself.
struct VertexPerfEstimate {
  VertexPerfEstimate(std::uint64_t estimatedCycles = 0, std::uint64_t estimatedFlops = 0)
      : cycles(estimatedCycles), flops(estimatedFlops) {}
  std::uint64_t cycles, flops;
};

/// The release of Poplar whose interface this is, and the Tremula that provides it.
inline std::string versionString() {
  return "3.4.0 (tremula " + tremula::call<std::string>("host.version") + ")";
}
inline std::string packageHash() { return "tremula-" + tremula::call<std::string>("host.version"); }

} // namespace poplar

namespace tremula {
/// A field's name with a tensor, a list of tensors or a number for it.
class Connection {
public:
  Connection(poplar::StringRef field, const poplar::Tensor &tensor)
      : name(field), tensors{tensor} {}
  Connection(poplar::StringRef field, poplar::ArrayRef<poplar::Tensor> rows)
      : name(field), tensors(rows.cloneAsVector()), isList(true) {}
  template <class T, class = IfNumber<T>>
  Connection(poplar::StringRef field, T value) : name(field), number(Values::of(&value, 1)) {
    std::memcpy(&bits, &value, sizeof value);
  }

  void apply(const Handle &graph, const poplar::VertexRef &vertex) const {
    if (number.category)
      call("graph.set_field", graph, vertex[name],
           Values{number.category, number.size, {&bits, number.size}});
    else if (isList)
      call("graph.connect_rows", graph, vertex[name], tensors);
    else
      call("graph.connect", graph, vertex[name], tensors[0]);
  }

private:
  std::string name;
  std::vector<poplar::Tensor> tensors;
  bool isList = false;
  Values number{};
  std::uint64_t bits = 0;
};

/// From the tiles that hold something to a list with an entry for each of `tiles` tiles.
using SparseMapping = std::vector<std::pair<unsigned, std::vector<poplar::Interval>>>;
inline std::vector<std::vector<poplar::Interval>> dense(const SparseMapping &sparse,
                                                        std::size_t tiles) {
  std::vector<std::vector<poplar::Interval>> mapping(tiles);
  for (const auto &entry : sparse)
    mapping[entry.first] = entry.second;
  return mapping;
}
} // namespace tremula
