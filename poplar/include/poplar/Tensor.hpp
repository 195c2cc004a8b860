// Views of variables.
#pragma once

#include <poplar/Interval.hpp>
#include <poplar/Type.hpp>

namespace poplar {

enum class UpsampleMethod { REPEAT };

struct VariableRef {
  unsigned id;

  std::size_t hash() const { return id; }
  bool operator==(const VariableRef &other) const { return id == other.id; }
  bool operator!=(const VariableRef &other) const { return id != other.id; }
  bool operator<(const VariableRef &other) const { return id < other.id; }
};

struct VariableInterval {
  VariableRef var;
  Interval interval;

  bool operator==(const VariableInterval &other) const {
    return var == other.var && interval == other.interval;
  }
  void decode(tremula::Reader &reader) {
    std::tie(var.id, interval) = reader.get<std::pair<unsigned, Interval>>();
  }
};

class Tensor {
public:
  bool valid() const { return handle.object != nullptr; }
  Type elementType() const { return ask<Type>("tensor.type"); }
  std::vector<std::size_t> shape() const { return ask<std::vector<std::size_t>>("tensor.shape"); }
  std::size_t dim(unsigned dimension) const { return ask<std::size_t>("tensor.dim", dimension); }
  unsigned rank() const { return static_cast<unsigned>(shape().size()); }
  std::size_t numElements() const { return ask<std::size_t>("tensor.len"); }

  Tensor operator[](std::size_t i) const { return view("tensor.at", i); }
  Tensor index(ArrayRef<std::size_t> indices) const {
    Tensor entry = *this;
    for (std::size_t i : indices)
      entry = entry[i];
    return entry;
  }
  Tensor slice(std::size_t begin, std::size_t end, unsigned dimension = 0) const {
    return view("tensor.slice", begin, end, dimension);
  }
  Tensor slice(const Interval &region, unsigned dimension = 0) const {
    return view("tensor.slice", region, dimension);
  }
  Tensor slice(ArrayRef<std::size_t> begin, ArrayRef<std::size_t> end) const {
    return view("tensor.block", begin, end);
  }
  std::vector<Tensor> slices(ArrayRef<Interval> intervals, unsigned dimension = 0) const {
    std::vector<Tensor> parts;
    for (const Interval &interval : intervals)
      parts.push_back(slice(interval, dimension));
    return parts;
  }
  /// Each inner list of intervals gives one concatenated tensor.
  template <class A>
  std::vector<Tensor> slices(const std::vector<std::vector<Interval>, A> &intervals,
                             unsigned dimension = 0) const {
    std::vector<Tensor> parts;
    for (const auto &sequence : intervals)
      parts.push_back(view("tensor.slices", sequence, dimension));
    return parts;
  }
  Tensor flatten() const { return view("tensor.flatten"); }
  Tensor flatten(unsigned dimBegin, unsigned dimEnd) const {
    return view("tensor.flatten_dims", dimBegin, dimEnd);
  }
  Tensor reshape(ArrayRef<std::size_t> sizes) const { return view("tensor.reshape", sizes); }
  Tensor reshapePartial(unsigned dimBegin, unsigned dimEnd, ArrayRef<std::size_t> sizes) const {
    return view("tensor.reshape_partial", dimBegin, dimEnd, sizes);
  }
  Tensor dimShuffle(ArrayRef<unsigned> permutation) const {
    return view("tensor.dim_shuffle", permutation);
  }
  Tensor dimShufflePartial(ArrayRef<unsigned> source, ArrayRef<unsigned> destination) const {
    return view("tensor.move_dims", source, destination);
  }
  Tensor dimRoll(unsigned dimension, unsigned place = 0) const {
    return dimShufflePartial({dimension}, {place});
  }
  Tensor transpose() const { return dimShuffle({1, 0}); }
  Tensor expand(ArrayRef<std::size_t> dimensions) const {
    return view("tensor.expand", dimensions);
  }
  Tensor squeeze(ArrayRef<std::size_t> dimensions) const {
    return view("tensor.squeeze", dimensions);
  }
  Tensor subSample(unsigned stride, unsigned dimension) const {
    return view("tensor.sub_sample", stride, dimension);
  }
  Tensor upsample(unsigned scale, unsigned dimension, UpsampleMethod) const {
    return view("tensor.upsample", scale, dimension);
  }
  Tensor broadcast(unsigned times, unsigned dimension) const {
    return view("tensor.broadcast", times, dimension);
  }
  Tensor reverse(unsigned dimension) const { return view("tensor.reverse", dimension); }
  Tensor reinterpret(const Type &type) const { return view("tensor.reinterpret", type); }

  bool isContiguous() const { return ask<bool>("tensor.is_contiguous"); }
  bool containsAliases() const { return ask<bool>("tensor.contains_aliases"); }
  bool containsConstant() const { return ask<bool>("tensor.contains_constant"); }
  bool isParallelWriteable() const { return !containsConstant() && !containsAliases(); }
  bool intersectsWith(const Tensor &other) const { return ask<bool>("tensor.intersects", other); }
  bool hasMetadata() const { return elementType().requiresMetadata(); }
  /// The byte that gives the format and scale of quarters; not valid for other types.
  Tensor getMetadata() const {
    Tensor byte;
    if (metadata.object && hasMetadata())
      byte.handle = metadata;
    return byte;
  }
  std::vector<VariableInterval> getVarRegions() const {
    return ask<std::vector<VariableInterval>>("tensor.regions");
  }
  /// The intervals of the flattened tensor that are contiguous in a variable.
  std::vector<Interval> getContiguousRegions() const {
    std::vector<Interval> regions;
    for (const VariableInterval &region : getVarRegions()) {
      const std::size_t begin = regions.empty() ? 0 : regions.back().end();
      regions.emplace_back(begin, begin + region.interval.size());
    }
    return regions;
  }

  std::string getVarStr() const { return ask<std::string>("tensor.name"); }
  std::string getDebugStr() const { return getVarStr(); }
  std::string shapeToString() const {
    std::string text;
    for (std::size_t size : shape())
      text += (text.empty() ? "" : ",") + std::to_string(size);
    return "{" + text + "}";
  }
  std::ostream &output(std::ostream &out) const {
    return out << ask<std::string>("tensor.describe");
  }
  void dump() const { output(std::cout) << '\n'; }

  bool operator==(const Tensor &other) const {
    return valid() && other.valid() ? ask<bool>("tensor.equals", other) : valid() == other.valid();
  }
  bool operator!=(const Tensor &other) const { return !(*this == other); }

  // Not for use by programs
  void encode(tremula::Writer &writer) const { writer(handle); }
  void decode(tremula::Reader &reader) { handle = reader.get<tremula::Handle>(); }
  Tensor withMetadata(const Tensor &byte) const {
    Tensor same = *this;
    same.metadata = byte.handle;
    return same;
  }

private:
  tremula::Handle handle, metadata;

  template <class Result, class... Arguments>
  Result ask(const char *name, const Arguments &...arguments) const {
    return tremula::call<Result>(name, handle, arguments...);
  }
  template <class... Arguments> Tensor view(const char *name, const Arguments &...arguments) const {
    Tensor result = ask<Tensor>(name, arguments...);
    result.metadata = metadata;
    return result;
  }
};

inline Tensor concat(ArrayRef<Tensor> parts, unsigned dimension = 0) {
  const Tensor whole = tremula::call<Tensor>("host.concat", parts, dimension);
  return whole.withMetadata(parts[0].getMetadata());
}
inline Tensor concat(const Tensor &first, const Tensor &second, unsigned dimension = 0) {
  return concat({first, second}, dimension);
}
inline Tensor append(const Tensor &first, const Tensor &entry, unsigned dimension = 0) {
  return concat(first, entry.expand({dimension}), dimension);
}
inline std::ostream &operator<<(std::ostream &out, const Tensor &tensor) {
  return tensor.output(out);
}

} // namespace poplar
