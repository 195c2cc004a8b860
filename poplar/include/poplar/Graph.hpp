// A graph of variables and vertices.
#pragma once

#include <poplar/Device.hpp>
#include <poplar/Program.hpp>
#include <tremula/GraphTypes.hpp>

#include <fstream>

namespace poplar {

class Graph {
  using Shape = ArrayRef<std::size_t>;
  using Values = tremula::Values;
  template <class T, class Result = void> using IfNumber = tremula::IfNumber<T, Result>;
  // A template is not chosen for braces, which could otherwise mean a tensor.
  template <class T> using IfTensor = typename std::enable_if<std::is_same<T, Tensor>::value>::type;

public:
  using TileToTensorMapping = std::vector<std::vector<Interval>>;
  using ConnectionDesc = tremula::Connection;

  struct HostFunctionArgument {
    HostFunctionArgument(Type elementType, std::size_t count)
        : type(elementType), numElements(count) {}
    void encode(tremula::Writer &writer) const { writer(type, numElements); }

    Type type;
    std::size_t numElements;
  };

  Graph() = default;
  Graph(const Target &whole, replication_factor replicas = replication_factor(1))
      : Graph(tremula::call<tremula::Handle>("host.new_graph", whole, replicas.value), whole) {}
  Graph(const Device &device, replication_factor replicas = replication_factor(1))
      : Graph(device.getTarget(), replicas) {}
  Graph(Graph &&) = default;
  Graph &operator=(Graph &&) = default;

  /// The tiles of one replica that this graph can use.
  const Target &getTarget() const { return target; }
  unsigned getReplicationFactor() const { return ask<unsigned>("graph.replicas"); }

  // Virtual graphs

  Graph createVirtualGraph(unsigned numTilesPerIPU) {
    return createVirtualGraph(tilesBetween(0, numTilesPerIPU));
  }
  Graph createVirtualGraph(unsigned lowerTile, unsigned upperTile) {
    return withTiles(tilesBetween(lowerTile, upperTile));
  }
  Graph createVirtualGraph(const std::vector<unsigned> &perIpuTiles) {
    std::vector<unsigned> tiles;
    for (unsigned ipu = 0; ipu < target.getNumIPUs(); ++ipu)
      for (unsigned tile : perIpuTiles)
        tiles.push_back(ipu * target.getTilesPerIPU() + tile);
    return withTiles(tiles);
  }
  Graph getTopLevelGraph() { return Graph(ask<tremula::Handle>("graph.top_level"), target); }
  unsigned convertTileToTopLevelGraphTile(unsigned tile) const {
    return ask<unsigned>("graph.tile_to_top_level", tile);
  }
  unsigned convertTopLevelGraphTileToTile(unsigned tile) const {
    return ask<unsigned>("graph.tile_from_top_level", tile);
  }

  // Codelets

  bool addCodelets(StringRef path, CodeletFileType type = CodeletFileType::Auto,
                   StringRef flags = "", StringRef /*targetName*/ = "") {
    const bool misnamed = path.size() < extension(type).size() ||
                          path.substr(path.size() - extension(type).size()) != extension(type);
    if (type == CodeletFileType::Auto || type == CodeletFileType::Object || !misnamed)
      return ask<bool>("graph.add_files", std::vector<std::string>{path}, flags);
    std::ifstream file(path);
    if (!file)
      throw graph_object_load_error("cannot read " + path);
    return addText(path, file, type, flags);
  }
  bool addCodelets(StringRef path, CodeletFileType type, StringRef flags,
                   std::ostream & /*compileOutput*/) {
    return addCodelets(path, type, flags);
  }
  bool addCodelets(ArrayRef<std::string> paths, StringRef flags = "",
                   StringRef /*targetName*/ = "") {
    return ask<bool>("graph.add_files", paths, flags);
  }
  bool addCodelets(std::initializer_list<std::string> paths, StringRef flags = "") {
    return addCodelets(ArrayRef<std::string>(paths), flags);
  }
  bool addCodelets(std::stringstream &source, StringRef flags = "",
                   CodeletFileType type = CodeletFileType::CppSource,
                   StringRef /*targetName*/ = "") {
    std::istringstream text(source.str());
    return addText("codelets", text, type, flags);
  }
  bool hasCodelet(StringRef name) const { return ask<bool>("graph.has_class", name); }

  // Variables and constants

  Tensor addVariable(const Type &type, Shape shape, const DebugContext &name = {}) {
    return addVariable(type, Tensor(), shape, name);
  }
  Tensor addVariable(const Type &type, Shape shape, VariableMappingMethod method,
                     const DebugContext &name = {}) {
    return addVariable(type, Tensor(), shape, method, name);
  }
  /// Quarters that are given no metadata get a byte of their own, on the first tile.
  template <class Metadata, class = IfTensor<Metadata>>
  Tensor addVariable(const Type &type, const Metadata &metadata, Shape shape,
                     const DebugContext &name = {}) {
    const Tensor tensor = ask<Tensor>("graph.add_variable", type, shape, name);
    if (metadata.valid() || !type.requiresMetadata())
      return described(tensor, metadata);
    const Tensor byte = addVariable(QUARTER_METADATA, {}, {name, "metadata"});
    setTileMapping(byte, 0);
    return described(tensor, byte);
  }
  template <class Metadata, class = IfTensor<Metadata>>
  Tensor addVariable(const Type &type, const Metadata &metadata, Shape shape,
                     VariableMappingMethod method, const DebugContext &name = {}) {
    const Tensor tensor = addVariable(type, metadata, shape, name);
    if (method == VariableMappingMethod::LINEAR)
      ask("graph.map_linearly", tensor, tremula::Nothing(), 0, true);
    return tensor;
  }
  template <class T>
  IfNumber<T, Tensor> addConstant(const Type &type, Shape shape, T value,
                                  const DebugContext &name = {}) {
    return constant(type, shape, Values::of(&value, 1), name);
  }
  template <class T>
  IfNumber<T, Tensor> addConstant(const Type &type, Shape shape, const T *values,
                                  const DebugContext &name = {}) {
    return constant(type, shape, Values::of(values, product(shape)), name);
  }
  template <class T>
  Tensor addConstant(const Type &type, Shape shape, ArrayRef<T> values,
                     const DebugContext &name = {}) {
    return constant(type, shape, Values::of(values.data(), values.size()), name);
  }
  template <class T, class A>
  Tensor addConstant(const Type &type, Shape shape, const std::vector<T, A> &values,
                     const DebugContext &name = {}) {
    return addConstant(type, shape, ArrayRef<T>(values), name);
  }
  Tensor addConstantHalf(const Type &type, Shape shape, std::uint16_t bits,
                         const DebugContext &name = {}) {
    return constant(type, shape, Values::raw("bits", &bits, 1), name);
  }
  Tensor addConstantHalf(const Type &type, Shape shape, const std::uint16_t *bits,
                         const DebugContext &name = {}) {
    return constant(type, shape, Values::raw("bits", bits, product(shape)), name);
  }
  Tensor addReplicationIndexConstant(const DebugContext &name = {}) {
    return ask<Tensor>("graph.add_replica_index", name);
  }
  Tensor getVariable(VariableRef variable) const {
    return ask<Tensor>("graph.variable", variable.id);
  }
  bool isConstant(VariableRef variable) const { return getVariable(variable).containsConstant(); }

  Tensor clone(const Type &type, const Tensor &t, const DebugContext &name = {},
               TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    const bool aliases = method == TensorCloneMethod::PRESERVE_ORDER_AND_ALIASES ||
                         method == TensorCloneMethod::GATHER_AND_PRESERVE_TILE_ORDER_AND_ALIASES;
    return ask<Tensor>("graph.clone", type, t, name, aliases).withMetadata(t.getMetadata());
  }
  template <class Original, class = IfTensor<Original>>
  Tensor clone(const Type &type, const Tensor &metadata, const Original &t,
               const DebugContext &name = {},
               TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    return described(clone(type, t, name, method), metadata);
  }
  Tensor clone(const Tensor &t, const DebugContext &name = {},
               TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    return clone(t.elementType(), t, name, method);
  }
  /// `count` clones, joined along the outermost dimension.
  Tensor cloneN(const Type &type, const Tensor &t, std::size_t count, const DebugContext &name = {},
                TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES,
                TensorCloneDuplicationMethod = {}) {
    std::vector<Tensor> clones;
    while (clones.size() < count)
      clones.push_back(clone(type, t.rank() ? t : t.expand({0}), name, method));
    return concat(clones);
  }
  Tensor cloneN(const Tensor &t, std::size_t count, const DebugContext &name = {},
                TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES,
                TensorCloneDuplicationMethod = {}) {
    return cloneN(t.elementType(), t, count, name, method);
  }

  // Initial values, of a tensor or of a field

  template <class T> IfNumber<T> setInitialValue(const Tensor &t, T value) {
    initialise(t, Values::of(&value, 1));
  }
  template <class T> IfNumber<T> setInitialValue(const FieldRef &field, T value) {
    initialise(field, Values::of(&value, 1));
  }
  template <class T, class Place> void setInitialValue(const Place &place, ArrayRef<T> values) {
    initialise(place, Values::of(values.data(), values.size()));
  }
  template <class T, class A, class Place>
  void setInitialValue(const Place &place, const std::vector<T, A> &values) {
    initialise(place, Values::of(values.data(), values.size()));
  }
  template <class Place> void setInitialValueHalf(const Place &place, std::uint16_t bits) {
    initialise(place, Values::raw("bits", &bits, 1));
  }
  template <class Place>
  void setInitialValueHalf(const Place &place, ArrayRef<std::uint16_t> bits) {
    initialise(place, Values::raw("bits", bits.data(), bits.size()));
  }

  // Tile mappings

  void setTileMapping(const Tensor &t, unsigned tile) { ask("graph.set_tile", t, tile); }
  void setTileMapping(const Tensor &t, const TileToTensorMapping &mapping) {
    ask("graph.set_mapping", t, mapping);
  }
  void setTileMapping(VertexRef vertex, unsigned tile) {
    ask("graph.set_vertex_tile", vertex, tile);
  }
  TileToTensorMapping getTileMapping(const Tensor &t, bool requireComplete = true,
                                     bool /*allowExternal*/ = false) const {
    return requireComplete ? tremula::dense(ask<tremula::SparseMapping>("graph.mapping", t),
                                            target.getNumTiles())
                           : getTileMapping(t, &requireComplete);
  }
  TileToTensorMapping getTileMapping(const Tensor &t, bool *isComplete,
                                     bool /*allowExternal*/ = false) const {
    const auto found = ask<std::pair<tremula::SparseMapping, bool>>("graph.partial_mapping", t);
    *isComplete = found.second;
    return tremula::dense(found.first, target.getNumTiles());
  }
  std::vector<std::vector<Interval>>
  getSortedContiguousRegions(const Tensor &t, ArrayRef<Interval> regions,
                             bool removeAliasedIntervals = false) const {
    return tremula::call<TileToTensorMapping>("tensor.sorted_regions", t, regions,
                                              removeAliasedIntervals);
  }
  /// Reorders the elements of `t` so that they lie in order in memory, and those of `others` alike.
  void reorderToSimplify(Tensor *t, ArrayRef<Tensor *> others,
                         bool /*requireSimplestOrder*/ = true) const {
    std::vector<Interval> order;
    for (const auto &run : getSortedContiguousRegions(*t, {Interval(0, t->numElements())}))
      order.insert(order.end(), run.begin(), run.end());
    for (Tensor *other : others)
      *other = tremula::call<Tensor>("tensor.slices", other->flatten(), order, 0);
    *t = tremula::call<Tensor>("tensor.slices", t->flatten(), order, 0);
  }
  Tensor findUnbroadcastTensor(const Tensor &t) const {
    return tremula::call<Tensor>("tensor.unbroadcast", t);
  }

  // Vertices

  ComputeSet addComputeSet(const DebugContext &name = {}) {
    return ask<ComputeSet>("graph.add_compute_set", name);
  }
  VertexRef addVertex(ComputeSet computeSet, StringRef vertexType,
                      ArrayRef<ConnectionDesc> connections = {}) {
    const VertexRef vertex = ask<VertexRef>("graph.add_vertex", computeSet, vertexType);
    for (const ConnectionDesc &connection : connections)
      connection.apply(handle, vertex);
    return vertex;
  }
  std::size_t getNumVertices() const { return ask<std::size_t>("graph.vertex_count"); }
  void connect(const FieldRef &field, const Tensor &t) { ask("graph.connect", field, t); }
  void connect(const FieldRef &field, ArrayRef<Tensor> rows) {
    ask("graph.connect_rows", field, rows);
  }
  template <class T> IfNumber<T> connect(const FieldRef &field, T value) {
    setInitialValue(field, value);
  }
  void setFieldSize(const FieldRef &field, std::size_t size) {
    ask("graph.set_field_size", field, size);
  }
  std::size_t getFieldSize(const FieldRef &field) const {
    return ask<std::size_t>("graph.field_size", field);
  }
  void setPerfEstimate(const VertexRef &, std::uint64_t /*cycles*/, std::uint64_t /*flops*/ = 0) {}
  void setPerfEstimate(const VertexRef &, const VertexPerfEstimate &) {}
  void setCycleEstimate(const VertexRef &, std::uint64_t /*cycles*/) {}
  template <class Estimator> void registerPerfEstimator(StringRef /*vertexType*/, Estimator) {}
  Function addFunction(const program::Program &body) {
    return ask<Function>("graph.add_function", body);
  }

  // The host

  void createHostWrite(StringRef name, const Tensor &t, bool /*rearrangeOnHost*/ = false) {
    ask("graph.add_host_tensor", name, false, t);
  }
  void createHostRead(StringRef name, const Tensor &t, bool /*rearrangeOnHost*/ = false) {
    ask("graph.add_host_tensor", name, true, t);
  }
  DataStream addHostToDeviceFIFO(StringRef name, const Type &type, std::size_t numElements,
                                 ReplicatedStreamMode mode = ReplicatedStreamMode::REPLICATE,
                                 const OptionFlags &options = {}) {
    return fifo(name, DataStreamType::HostToDeviceFIFO, type, numElements, mode, options);
  }
  DataStream addDeviceToHostFIFO(StringRef name, const Type &type, std::size_t numElements,
                                 const OptionFlags &options = {}) {
    return fifo(name, DataStreamType::DeviceToHostFIFO, type, numElements,
                ReplicatedStreamMode::REPLICATE, options);
  }
  RemoteBuffer addRemoteBuffer(StringRef name, const Type &type, std::size_t numElements,
                               std::size_t repeats = 1, bool /*rearrangeOnHost*/ = false,
                               bool /*optimiseMemory*/ = false) {
    RemoteBuffer buffer;
    describe(buffer,
             ask<tremula::Handle>("graph.add_remote_buffer", name, type, numElements, repeats),
             name, type, numElements);
    buffer.repeats = repeats;
    return buffer;
  }
  HostFunction addHostFunction(StringRef name, ArrayRef<HostFunctionArgument> inputs,
                               ArrayRef<HostFunctionArgument> outputs) {
    return ask<HostFunction>("graph.add_host_function", name, inputs, outputs);
  }

  // Files for other programs: Tremula's own format, and Graphviz

  void serialize(std::ostream &out, ArrayRef<program::Program> programs,
                 SerializationFormat format) const {
    out << ask<std::string>("graph.serialize", programs, format == SerializationFormat::Binary);
  }
  void serialize(std::ostream &out, SerializationFormat format) const {
    serialize(out, {}, format);
  }
  void outputComputeGraph(std::ostream &out, ArrayRef<program::Program> = {}) const {
    out << ask<std::string>("graph.dot", false);
  }
  void outputVertexGraph(std::ostream &out, ArrayRef<program::Program> = {}) const {
    out << ask<std::string>("graph.dot", true);
  }

  void encode(tremula::Writer &writer) const { writer(handle); }

private:
  tremula::Handle handle;
  Target target;

  Graph(const tremula::Handle &graph, const Target &parent) : handle(graph) {
    const Target tiles = ask<Target>("graph.geometry");
    target = parent.createVirtualTarget(tiles.getNumIPUs(), tiles.getTilesPerIPU());
  }

  template <class Result = tremula::Nothing, class... Arguments>
  Result ask(const char *name, const Arguments &...arguments) const {
    return tremula::call<Result>(name, handle, arguments...);
  }

  static std::size_t product(Shape shape) {
    return std::accumulate(shape.begin(), shape.end(), std::size_t(1),
                           std::multiplies<std::size_t>());
  }

  static std::vector<unsigned> tilesBetween(unsigned lower, unsigned upper) {
    std::vector<unsigned> tiles(upper > lower ? std::min(upper - lower, 1u << 20) : 0);
    std::iota(tiles.begin(), tiles.end(), lower);
    return tiles;
  }

  static std::string extension(CodeletFileType type) {
    const char *const extensions[] = {".s", ".S", ".c", ".cpp", ".ll", ".gp", ".cpp"};
    return extensions[static_cast<int>(type)];
  }

  Graph withTiles(const std::vector<unsigned> &tiles) {
    return Graph(ask<tremula::Handle>("graph.virtual", tiles), target);
  }

  bool addText(const std::string &name, std::istream &in, CodeletFileType type,
               const std::string &flags) {
    std::ostringstream text;
    text << in.rdbuf();
    return ask<bool>("graph.add_text", name + extension(type), text.str(), flags);
  }

  Tensor described(const Tensor &t, const Tensor &metadata) {
    if (!metadata.valid())
      return t;
    ask("graph.set_metadata", t, metadata);
    return t.withMetadata(metadata);
  }

  Tensor constant(const Type &type, Shape shape, const Values &values, const DebugContext &name) {
    return ask<Tensor>("graph.add_constant", type, shape, values, name);
  }
  void initialise(const Tensor &t, const Values &values) {
    ask("graph.set_initial_value", t, values);
  }
  void initialise(const FieldRef &field, const Values &values) {
    ask("graph.set_field", field, values);
  }

  template <class Channel>
  static void describe(Channel &channel, const tremula::Handle &object, const std::string &name,
                       const Type &type, std::size_t numElements) {
    channel.object = object;
    channel.name = name;
    channel.element = type;
    channel.elements = numElements;
  }

  DataStream fifo(const std::string &name, DataStreamType kind, const Type &type,
                  std::size_t numElements, ReplicatedStreamMode mode, const OptionFlags &options) {
    tremula::checkOptions("a FIFO", options);
    const bool toHost = kind == DataStreamType::DeviceToHostFIFO,
               broadcast = mode == ReplicatedStreamMode::BROADCAST;
    DataStream stream;
    describe(stream,
             ask<tremula::Handle>("graph.add_stream", name, toHost, type, numElements, broadcast),
             name, type, numElements);
    stream.kind = kind;
    stream.mode = mode;
    stream.replicas = getReplicationFactor();
    return stream;
  }
};

} // namespace poplar

namespace tremula {
/// Appends the library operation `name` to `program`, and returns its result.
template <class Result = Nothing, class... Arguments>
Result operation(const char *name, poplar::Graph &graph, poplar::program::Sequence &program,
                 const poplar::DebugContext &context, const Arguments &...arguments) {
  const auto answer =
      call<std::pair<Result, poplar::program::Program>>(name, graph, context, arguments...);
  program.add(answer.second);
  return answer.first;
}
} // namespace tremula
