// References to the parts of a graph.
#pragma once

#include <tremula/Call.hpp>

namespace tremula {
/// A position in one of a graph's lists.
class Numbered {
public:
  explicit Numbered(unsigned position = ~0u) : id(position) {}

  unsigned getId() const { return id; }
  void encode(Writer &writer) const { writer(id); }
  void decode(Reader &reader) { id = reader.get<unsigned>(); }

private:
  unsigned id;
};
} // namespace tremula

namespace poplar {

class FieldRef {
public:
  FieldRef() = default;
  FieldRef(unsigned vertexId, StringRef fieldName) : vertex(vertexId), name(fieldName) {}

  FieldRef operator[](std::size_t i) const {
    if (indexed)
      throw index_error("field '" + name + "' can be indexed only once");
    FieldRef entry = *this;
    entry.indexed = true;
    entry.index = i;
    return entry;
  }
  bool isIndexed() const { return indexed; }
  std::size_t getIndex() const { return index; }

  void encode(tremula::Writer &writer) const {
    writer(vertex, name);
    indexed ? writer(index) : writer(tremula::Nothing());
  }

private:
  unsigned vertex = ~0u;
  std::string name;
  bool indexed = false;
  std::size_t index = 0;
};

struct VertexRef : tremula::Numbered {
  VertexRef() {}
  FieldRef operator[](StringRef field) const { return FieldRef(getId(), field); }
};

struct ComputeSet : tremula::Numbered {
  ComputeSet() {}
  explicit ComputeSet(unsigned position) : Numbered(position) {}
};

struct Function : tremula::Numbered {
  Function() {}
};

class HostFunction {
public:
  void encode(tremula::Writer &writer) const { writer(handle); }
  void decode(tremula::Reader &reader) { handle = reader.get<tremula::Handle>(); }

private:
  tremula::Handle handle;
};

} // namespace poplar
