// The functions of libpoplar. Not for use by programs.
// The library's build writes this file from its source. The functions are weak, so that a program
// for another release starts, and reaches the check that tells its user to rebuild it.
// clang-format off

#pragma once

#include <cstddef>
#include <cstdint>

enum class TremulaStatus : uint32_t {
  Ok,
  Application,
  Compilation,
  Connection,
  Constraint,
  ControlProgram,
  File,
  Index,
  Library,
  Link,
  MachineModel,
  Memory,
  ObjectCreation,
  ObjectLoad,
  Option,
  Overflow,
  Parse,
  Replication,
  Runtime,
  Stream,
  TensorCreation,
  TileMapping,
  Type,
  UnknownField,
  UnknownVertex,
  WriteConflict,
  Other,
};

enum class TremulaPlacement : uint32_t {
  Program,
  Sets,
  Set,
  SetOnTile,
};

enum class TremulaType : uint32_t {
  Void,
  Bool,
  Char,
  UnsignedChar,
  SignedChar,
  UnsignedShort,
  Short,
  UnsignedInt,
  Int,
  UnsignedLong,
  Long,
  UnsignedLongLong,
  LongLong,
  Quarter,
  Half,
  Float,
};

enum class TremulaPooling : uint32_t {
  Max,
  Average,
  Sum,
};

enum class TremulaModel : uint32_t {
  Mk1,
  Gc200,
  Bow,
  C600,
};

enum class TremulaFlow : uint32_t {
  ToDevice,
  ToHost,
};

enum class TremulaNodeKind : uint32_t {
  Bool,
  String,
  Number,
  Vector,
  Map,
};

enum class TremulaOwner : uint32_t {
  Fifo,
  Target,
  ElementWise,
  Reduction,
  Slice,
  MatMul,
  Convolution,
  Pooling,
  Collective,
  GroupNorm,
  Histogram,
};

enum class TremulaEncoding : uint32_t {
  Unsigned,
  Signed,
  Real,
  Bits,
};

enum class TremulaOperator : uint32_t {
  Operand,
  Constant,
  Cast,
  Abs,
  Asin,
  BitwiseNot,
  Cbrt,
  Ceil,
  Cos,
  CountLeadingZeros,
  Erf,
  Exp,
  Exp2,
  Expm1,
  Floor,
  GeluErf,
  Inv,
  IsFinite,
  IsInf,
  IsNaN,
  Log,
  Log1p,
  Not,
  Neg,
  NearbyInt,
  Popcount,
  Relu,
  Round,
  Rsqrt,
  Sigmoid,
  Signum,
  Sin,
  Sqrt,
  Square,
  Tan,
  Tanh,
  Trunc,
  Add,
  And,
  Atan2,
  BitwiseAnd,
  BitwiseOr,
  BitwiseXnor,
  BitwiseXor,
  Divide,
  Equal,
  Gt,
  Gte,
  InvStdDevToVariance,
  Lt,
  Lte,
  Max,
  Min,
  Mul,
  NotEqual,
  Or,
  Pow,
  Rem,
  Shl,
  Shr,
  ShrSE,
  Sub,
  VarianceToInvStdDev,
  Clamp,
  Select,
};

enum class TremulaReduction : uint32_t {
  Add,
  Mul,
  Min,
  Max,
  And,
  Or,
  SquareAdd,
  LogAdd,
  Mean,
};

enum class TremulaUpdate : uint32_t {
  Replace,
  Sum,
  Product,
  Greatest,
};

enum class TremulaOrder : uint32_t {
  Ascending,
  Descending,
};

enum class TremulaNonLinearity : uint32_t {
  Sigmoid,
  HardSigmoid,
  Relu,
  Tanh,
  Gelu,
  GeluErf,
  Swish,
  Softmax,
  NaiveSoftmax,
  LogSoftmax,
};

enum class TremulaLoss : uint32_t {
  SumSquared,
  CrossEntropy,
};

enum class TremulaNotation : uint32_t {
  Auto,
  Fixed,
  Scientific,
  None,
};

enum class TremulaCloning : uint32_t {
  PreserveOrderAndAliases,
  NewOrder,
  PreserveOrderUnlessAliases,
  GatherByTile,
};

enum class TremulaLayout : uint32_t {
  NotAVector,
  Span,
  ShortSpan,
  OnePtr,
  ScaledPtr32,
  ScaledPtr64,
  ScaledPtr128,
  DeltaN,
  DeltaNElements,
};

enum class TremulaRelation : uint32_t {
  Sum,
  Product,
  Max,
  Min,
  Less,
  LessOrEqual,
  Call,
};

enum class TremulaOutcome : uint32_t {
  Value,
  Forbidden,
  Threw,
};

struct TremulaEngine;

struct TremulaExecutable;

struct TremulaGraph;

struct TremulaLink;

struct TremulaSteps;

struct TremulaView;

template<typename T>
struct TremulaSlice {
  const T *data;
  size_t size;
};

template<typename T>
struct TremulaSink {
  void (*append)(void *context, TremulaSlice<T> items);
  void *context;
};

struct TremulaTransform {
  size_t truncation[2];
  size_t spacing;
  size_t padding[2];
  bool flip;
};

struct TremulaAxis {
  size_t input;
  size_t kernel;
  TremulaTransform of_input;
  TremulaTransform of_kernel;
  TremulaTransform of_output;
};

using TremulaText = TremulaSlice<char>;

struct TremulaFlag {
  TremulaText name;
  TremulaText value;
};

using TremulaFlags = TremulaSlice<TremulaFlag>;

struct TremulaSite {
  const TremulaGraph *graph;
  TremulaText name;
  TremulaFlags flags;
  TremulaPlacement placement;
  TremulaSlice<uint32_t> sets;
  uint32_t tile;
  TremulaSink<uint32_t> new_sets;
  TremulaSink<TremulaSteps*> steps;
};

struct TremulaNewView {
  TremulaView *handle;
  TremulaType element;
  const size_t *shape;
  size_t rank;
  size_t elements;
};

struct TremulaDebugStart {
  uint64_t id;
  bool is_streamed;
};

struct TremulaDebugOrigin {
  uint64_t id;
  uint64_t parent;
  TremulaText name;
  TremulaText layer;
  TremulaText file;
  TremulaText function;
  uint32_t line;
};

template<typename T>
using TremulaReleased = T*;

struct TremulaDevice {
  TremulaModel model;
  uint32_t ipus;
  uint32_t tiles_per_ipu;
  uint64_t clock_hz;
};

struct TremulaBuffer {
  size_t address;
  size_t size;
};

struct TremulaCallback {
  bool (*function)(size_t context, TremulaSlice<TremulaBuffer> inputs, TremulaSlice<TremulaBuffer> outputs);
  size_t context;
};

struct TremulaNodes {
  void (*append)(void *context, TremulaText key, TremulaNodeKind kind, double number, TremulaText text);
  void *context;
};

struct TremulaArgument {
  TremulaType element;
  size_t len;
};

using TremulaPrograms = TremulaSlice<const TremulaSteps*>;

using TremulaViews = TremulaSlice<const TremulaView*>;

struct TremulaValues {
  TremulaEncoding encoding;
  size_t size;
  TremulaSlice<uint8_t> bytes;
};

struct TremulaInterval {
  size_t begin;
  size_t end;
};

struct TremulaListed {
  size_t list;
  TremulaInterval interval;
  size_t source;
};

struct TremulaTerm {
  TremulaOperator op;
  TremulaType element;
  TremulaValues value;
  size_t arguments[3];
  size_t arity;
};

using TremulaTerms = TremulaSlice<TremulaTerm>;

struct TremulaExtent {
  TremulaSlice<size_t> dims;
  TremulaSlice<size_t> sizes;
};

struct TremulaSeeding {
  const TremulaView *seed;
  uint32_t modifier;
};

struct TremulaCase {
  int64_t value;
  const TremulaSteps *body;
};

struct TremulaFormat {
  uint32_t summarise_threshold;
  uint32_t edge_items;
  uint32_t max_line_width;
  uint32_t digits;
  TremulaNotation notation;
  uint8_t marks[3];
};

struct TremulaFloatingPoint {
  bool invalid;
  bool divide_by_zero;
  bool overflow;
  bool stochastic_rounding;
  bool nan_on_overflow;
};

struct TremulaReplicaGroups {
  uint32_t size;
  uint32_t stride;
};

struct TremulaField {
  uint32_t vertex;
  TremulaText name;
  bool indexed;
  size_t index;
};

struct TremulaFieldType {
  TremulaType element;
  uint32_t rank;
  TremulaLayout layouts[2];
  size_t limits[2];
};

struct TremulaVertexPlace {
  uint32_t tile;
  bool shares_tile;
};

struct TremulaUnknown {
  uint64_t min;
  uint64_t max;
  uint32_t group;
};

struct TremulaConstraint {
  TremulaRelation relation;
  uint32_t subject;
  uint32_t operands;
};

struct TremulaPrecedence {
  uint32_t first;
  uint32_t second;
};

struct TremulaEvaluator {
  TremulaOutcome (*evaluate)(void *context, size_t function, TremulaSlice<uint64_t> values, uint64_t *out);
  void *context;
};

extern "C" {

__attribute__((weak)) void tremula_error_message(TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_ops_axis_output(TremulaAxis axis, size_t *out);

__attribute__((weak)) TremulaStatus tremula_ops_axis_products(TremulaAxis axis, size_t *out);

__attribute__((weak)) TremulaStatus tremula_ops_axis_input_gradient(TremulaAxis axis, TremulaAxis *out);

__attribute__((weak)) TremulaStatus tremula_ops_axis_kernel_gradient(TremulaAxis axis, TremulaAxis *out);

__attribute__((weak)) TremulaStatus tremula_ops_convolve(TremulaSite site, const TremulaView *input, const TremulaView *weights, TremulaSlice<TremulaAxis> axes, TremulaType element, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_weight_gradient(TremulaSite site, const TremulaView *input, const TremulaView *gradient, size_t groups, TremulaSlice<TremulaAxis> axes, TremulaType element, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_pool(TremulaSite site, const TremulaView *input, TremulaSlice<TremulaAxis> axes, TremulaPooling pooling, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_pool_gradient(TremulaSite site, const TremulaView *gradient, TremulaSlice<TremulaAxis> axes, TremulaPooling pooling, const TremulaView *input, const TremulaView *pooled, bool shared, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_debug_open(TremulaText path, bool binary);

__attribute__((weak)) TremulaStatus tremula_debug_start(TremulaDebugStart *out);

__attribute__((weak)) TremulaStatus tremula_debug_record(TremulaDebugOrigin origin, TremulaText values);

__attribute__((weak)) TremulaStatus tremula_debug_close();

__attribute__((weak)) TremulaStatus tremula_executable_deserialize(TremulaText file, TremulaExecutable **out);

__attribute__((weak)) void tremula_executable_release(TremulaReleased<TremulaExecutable> _executable);

__attribute__((weak)) TremulaStatus tremula_executable_serialize(const TremulaExecutable *executable, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_executable_device(const TremulaExecutable *executable, TremulaDevice *out);

__attribute__((weak)) TremulaStatus tremula_executable_streams(const TremulaExecutable *executable, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_engine_new(const TremulaExecutable *executable, TremulaEngine **out);

__attribute__((weak)) void tremula_engine_release(TremulaReleased<TremulaEngine> _engine);

__attribute__((weak)) TremulaStatus tremula_engine_load(const TremulaEngine *engine, TremulaDevice device, TremulaFlags flags);

__attribute__((weak)) TremulaStatus tremula_engine_stop(const TremulaEngine *engine);

__attribute__((weak)) TremulaStatus tremula_engine_run(const TremulaEngine *engine, size_t program, TremulaText name, TremulaFlags flags, uint64_t *out);

__attribute__((weak)) TremulaStatus tremula_engine_stream_flow(const TremulaEngine *engine, TremulaText name, TremulaFlow *out);

__attribute__((weak)) TremulaStatus tremula_engine_connect_buffer(const TremulaEngine *engine, TremulaText name, const uint32_t *replica, TremulaBuffer buffer);

__attribute__((weak)) TremulaStatus tremula_engine_connect_callback(const TremulaEngine *engine, TremulaText name, const uint32_t *replica, TremulaCallback callback);

__attribute__((weak)) TremulaStatus tremula_engine_connect_function(const TremulaEngine *engine, TremulaText name, uint32_t replica, TremulaCallback callback);

__attribute__((weak)) TremulaStatus tremula_engine_connect_printer(const TremulaEngine *engine, TremulaCallback callback);

__attribute__((weak)) TremulaStatus tremula_engine_tensor_size(const TremulaEngine *engine, TremulaText name, TremulaFlow flow, size_t *out);

__attribute__((weak)) TremulaStatus tremula_engine_copy_tensor(const TremulaEngine *engine, TremulaText name, TremulaFlow flow, TremulaBuffer buffer);

__attribute__((weak)) TremulaStatus tremula_engine_copy_row(const TremulaEngine *engine, TremulaText name, uint64_t row, uint32_t replica, TremulaFlow flow, TremulaBuffer buffer);

__attribute__((weak)) TremulaStatus tremula_engine_set_profiling(const TremulaEngine *engine, bool enabled);

__attribute__((weak)) TremulaStatus tremula_engine_reset_profile(const TremulaEngine *engine);

__attribute__((weak)) TremulaStatus tremula_engine_graph_profile(const TremulaEngine *engine, TremulaNodes out);

__attribute__((weak)) TremulaStatus tremula_engine_execution_profile(const TremulaEngine *engine, TremulaNodes out);

__attribute__((weak)) TremulaStatus tremula_engine_report(const TremulaEngine *engine, bool with_runs, TremulaNodes out);

__attribute__((weak)) TremulaStatus tremula_engine_summary(const TremulaEngine *engine, TremulaFlags flags, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_engine_intervals(const TremulaEngine *engine, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_graph_new(TremulaDevice device, uint32_t replicas, TremulaGraph **out);

__attribute__((weak)) void tremula_graph_release(TremulaReleased<TremulaGraph> _graph);

__attribute__((weak)) void tremula_link_release(TremulaReleased<TremulaLink> _link);

__attribute__((weak)) TremulaStatus tremula_graph_device(const TremulaGraph *graph, TremulaDevice *out);

__attribute__((weak)) TremulaStatus tremula_graph_virtual(const TremulaGraph *graph, TremulaSlice<uint32_t> tiles, TremulaGraph **out);

__attribute__((weak)) TremulaStatus tremula_graph_top_level(const TremulaGraph *graph, TremulaGraph **out);

__attribute__((weak)) TremulaStatus tremula_graph_tile_to_top_level(const TremulaGraph *graph, uint32_t tile, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_tile_from_top_level(const TremulaGraph *graph, uint32_t tile, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_files(const TremulaGraph *graph, TremulaSlice<TremulaText> paths, TremulaText flags, bool *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_text(const TremulaGraph *graph, TremulaText name, TremulaText text, TremulaText flags, bool *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_archive(const TremulaGraph *graph, TremulaText name, TremulaText bytes, bool *out);

__attribute__((weak)) TremulaStatus tremula_graph_has_class(const TremulaGraph *graph, TremulaText class_, bool *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_function(const TremulaGraph *graph, const TremulaSteps *body, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_stream(const TremulaGraph *graph, TremulaText name, TremulaFlow flow, TremulaArgument transfer, bool broadcast, TremulaLink **out);

__attribute__((weak)) TremulaStatus tremula_graph_add_remote_buffer(const TremulaGraph *graph, TremulaText name, TremulaArgument row, size_t rows, TremulaLink **out);

__attribute__((weak)) TremulaStatus tremula_graph_add_host_function(const TremulaGraph *graph, TremulaText name, TremulaSlice<TremulaArgument> inputs, TremulaSlice<TremulaArgument> outputs, TremulaLink **out);

__attribute__((weak)) TremulaStatus tremula_graph_add_host_tensor(const TremulaGraph *graph, TremulaText name, TremulaFlow flow, const TremulaView *t);

__attribute__((weak)) TremulaStatus tremula_graph_compile(const TremulaGraph *graph, TremulaPrograms programs, TremulaFlags flags, const TremulaCallback *progress, TremulaExecutable **out);

__attribute__((weak)) TremulaStatus tremula_graph_serialize(const TremulaGraph *graph, TremulaPrograms programs, bool binary, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_graph_dump_program(const TremulaGraph *graph, const TremulaSteps *program, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_graph_serialize_tensors(const TremulaGraph *graph, TremulaViews tensors, bool binary, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_graph_deserialize_tensors(const TremulaGraph *graph, TremulaText file, bool binary, TremulaSink<TremulaNewView> out);

__attribute__((weak)) TremulaStatus tremula_graph_draw(const TremulaGraph *graph, bool by_vertex, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_version(TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_chip(TremulaModel model, TremulaDevice *out);

__attribute__((weak)) TremulaStatus tremula_default_chip(TremulaDevice *out);

__attribute__((weak)) TremulaStatus tremula_physical_id(TremulaDevice device, uint32_t tile, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_tile_with_id(TremulaDevice device, uint32_t ipu, uint32_t id, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_check_options(TremulaOwner owner, TremulaFlags flags);

__attribute__((weak)) TremulaStatus tremula_engine_options(TremulaFlags flags, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_options_from_json(TremulaText json, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_quote(TremulaText text, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_trace(TremulaText channel, TremulaText label, TremulaText metadata, bool begins);

__attribute__((weak)) TremulaStatus tremula_trace_value(TremulaText graph, TremulaText series, double value);

__attribute__((weak)) TremulaStatus tremula_trace_is_open(bool *out);

__attribute__((weak)) TremulaStatus tremula_encode(TremulaValues values, TremulaType element, TremulaBuffer out);

__attribute__((weak)) TremulaStatus tremula_encode_quarters(TremulaValues values, uint8_t metadata, bool saturates, TremulaBuffer out);

__attribute__((weak)) TremulaStatus tremula_decode_quarters(TremulaValues codes, uint8_t metadata, TremulaBuffer out);

__attribute__((weak)) TremulaStatus tremula_type_limit(TremulaType element, double *out);

__attribute__((weak)) TremulaStatus tremula_ops_compile_common_codelets();

__attribute__((weak)) TremulaStatus tremula_ops_add_public_vertices(const TremulaGraph *graph);

__attribute__((weak)) TremulaStatus tremula_ops_linear_mapping(size_t len, uint32_t tiles, size_t min_per_tile, size_t grain, uint32_t offset, bool ascending, TremulaSink<TremulaListed> out);

__attribute__((weak)) TremulaStatus tremula_ops_split(TremulaSlice<TremulaInterval> intervals, size_t grain, size_t parts, size_t min_per_part, size_t max_per_part, size_t max_per_interval, TremulaSink<TremulaListed> out);

__attribute__((weak)) TremulaStatus tremula_ops_innermost_grouping(const TremulaGraph *graph, const TremulaView *t, size_t *out);

__attribute__((weak)) TremulaStatus tremula_ops_broadcast_to(const TremulaView *t, TremulaSlice<size_t> shape, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_broadcast_with(const TremulaView *t, TremulaViews others, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_pad(const TremulaView *t, TremulaSlice<ptrdiff_t> lower, TremulaSlice<ptrdiff_t> upper, const TremulaView *value, bool reflects, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_map(TremulaSite site, TremulaTerms expr, TremulaViews operands, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_map_into(TremulaSite site, TremulaTerms expr, TremulaViews operands, const TremulaView *output);

__attribute__((weak)) TremulaStatus tremula_ops_fill(TremulaSite site, const TremulaView *t, TremulaValues value);

__attribute__((weak)) TremulaStatus tremula_ops_cast(TremulaSite site, const TremulaView *t, TremulaType element, const TremulaView *metadata, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_cast_into(TremulaSite site, const TremulaView *from, const TremulaView *to);

__attribute__((weak)) TremulaStatus tremula_ops_iota(TremulaSite site, const TremulaView *t, int64_t first);

__attribute__((weak)) TremulaStatus tremula_ops_one_hot(TremulaSite site, const TremulaView *indices, const TremulaView *output, const TremulaView *on, const TremulaView *off);

__attribute__((weak)) TremulaStatus tremula_ops_scaled_add(TremulaSite site, const TremulaView *a, TremulaTerms scale_a, const TremulaView *b, TremulaTerms scale_b, TremulaViews scales);

__attribute__((weak)) TremulaStatus tremula_ops_reduce(TremulaSite site, const TremulaView *t, TremulaSlice<size_t> dims, TremulaReduction reduction, TremulaType element, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_reduce_into(TremulaSite site, const TremulaView *t, TremulaSlice<size_t> dims, TremulaReduction reduction, const TremulaView *scale, bool update, const TremulaView *output);

__attribute__((weak)) TremulaStatus tremula_ops_matmul(TremulaSite site, const TremulaView *a, const TremulaView *b, TremulaType element, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_slice_shape(TremulaSlice<size_t> shape, TremulaExtent extent, size_t count, TremulaSink<size_t> out);

__attribute__((weak)) TremulaStatus tremula_ops_sliceable(TremulaSite site, TremulaType element, TremulaSlice<size_t> shape, TremulaSlice<size_t> dims, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_slice(TremulaSite site, const TremulaView *t, const TremulaView *offsets, TremulaExtent extent, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_update(TremulaSite site, const TremulaView *t, const TremulaView *slices, const TremulaView *offsets, TremulaExtent extent, TremulaUpdate update, const TremulaView *scale);

__attribute__((weak)) TremulaStatus tremula_ops_gather(TremulaSite site, const TremulaView *t, const TremulaView *indices, size_t index_dim, TremulaSlice<size_t> start_dims, TremulaSlice<size_t> sizes, TremulaSlice<size_t> collapsed_dims, TremulaSlice<size_t> offset_dims, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_sort(TremulaSite site, const TremulaView *keys, const TremulaView *values, bool numbered, size_t k, TremulaOrder order, TremulaSink<TremulaNewView> out);

__attribute__((weak)) TremulaStatus tremula_ops_extreme(TremulaSite site, const TremulaView *keys, TremulaOrder order, TremulaNewView *positions, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_counted_loop(TremulaSite site, const TremulaView *counter, TremulaInterval range, size_t step, const TremulaSteps *body);

__attribute__((weak)) TremulaStatus tremula_ops_counted_loop_to(TremulaSite site, const TremulaView *counter, int32_t first, const TremulaView *limit, int32_t step, const TremulaSteps *body);

__attribute__((weak)) TremulaStatus tremula_ops_step_counter(TremulaSite site, const TremulaView *counter, const TremulaView *limit, int32_t step, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_moments(TremulaSite site, const TremulaView *t, TremulaSlice<size_t> dims, TremulaNewView *squares, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_non_linearity(TremulaSite site, TremulaNonLinearity function, const TremulaView *t, double scale, const TremulaView *output, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_non_linearity_gradient(TremulaSite site, TremulaNonLinearity function, const TremulaView *activations, const TremulaView *gradient, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_loss(TremulaSite site, TremulaLoss kind, const TremulaView *outputs, const TremulaView *labels, const TremulaView *loss, const TremulaView *deltas, TremulaViews scales);

__attribute__((weak)) TremulaStatus tremula_ops_count_correct(TremulaSite site, const TremulaView *outputs, const TremulaView *labels, const TremulaView *count);

__attribute__((weak)) TremulaStatus tremula_ops_uniform(TremulaSite site, TremulaSeeding seeding, const TremulaView *like, TremulaType element, double low, double high, bool logarithmic, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_bernoulli(TremulaSite site, TremulaSeeding seeding, const TremulaView *like, TremulaType element, double probability, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_normal(TremulaSite site, TremulaSeeding seeding, const TremulaView *like, TremulaType element, double mean, double deviation, double bound, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_dropout(TremulaSite site, TremulaSeeding seeding, const TremulaView *t, const TremulaView *like, double keep, double scale, bool shaped, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_ops_seed_generators(TremulaSite site, const TremulaView *seed, uint32_t modifier);

__attribute__((weak)) TremulaStatus tremula_profile_open(TremulaText path, TremulaNodes out);

__attribute__((weak)) TremulaStatus tremula_profile_summary(TremulaText path, TremulaFlags flags, bool graph, bool runs, TremulaSink<char> out);

__attribute__((weak)) void tremula_program_release(TremulaReleased<TremulaSteps> _program);

__attribute__((weak)) TremulaStatus tremula_program_join(const TremulaSteps *first, const TremulaSteps *second, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_block(const TremulaSteps *body, TremulaText name, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_execute(uint32_t set, const TremulaView *status, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_copy(const TremulaView *from, const TremulaView *to, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_transfer(const TremulaLink *link, TremulaFlow flow, const TremulaView *t, const TremulaView *indices, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_cross_replica_copy(const TremulaView *from, const TremulaView *to, TremulaSlice<uint32_t> senders, TremulaSlice<uint32_t> receivers, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_repeat(uint64_t count, const TremulaSteps *body, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_while(const TremulaSteps *condition, const TremulaView *predicate, bool expected, const TremulaSteps *body, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_if(const TremulaView *predicate, const TremulaSteps *then, const TremulaSteps *otherwise, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_switch(const TremulaView *selector, TremulaSlice<TremulaCase> cases, const TremulaSteps *otherwise, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_call(uint32_t function, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_call_host(const TremulaLink *function, TremulaViews inputs, TremulaViews outputs, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_sync(bool external, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_print(TremulaText title, const TremulaView *t, const TremulaFormat *format, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_abort(TremulaText message, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_program_write_undef(const TremulaView *t, TremulaSteps **out);

__attribute__((weak)) TremulaStatus tremula_cycle_stamp(TremulaSite site, uint32_t tile, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_cycle_count(TremulaSite site, const TremulaSteps *timed, uint32_t tile, bool external, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_modify_floating_point(TremulaSite site, TremulaFloatingPoint clear, TremulaFloatingPoint set, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_restore_floating_point(TremulaSite site, const TremulaView *previous);

__attribute__((weak)) TremulaStatus tremula_generator_states(TremulaSite site, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_set_generator_states(TremulaSite site, const TremulaView *states);

__attribute__((weak)) TremulaStatus tremula_all_gather(TremulaSite site, const TremulaView *t, TremulaReplicaGroups groups, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_all_to_all(TremulaSite site, const TremulaView *t, TremulaReplicaGroups groups, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_all_reduce(TremulaSite site, const TremulaView *t, TremulaReduction reduction, TremulaReplicaGroups groups, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_reduce_scatter(TremulaSite site, const TremulaView *t, TremulaReduction reduction, TremulaReplicaGroups groups, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_own_share(TremulaSite site, const TremulaView *t, TremulaReplicaGroups groups, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_broadcast(TremulaSite site, const TremulaView *t, uint32_t root, TremulaReplicaGroups groups, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_reduce_ranks(TremulaSite site, const TremulaView *ranks, TremulaReduction reduction, TremulaNewView *out);

__attribute__((weak)) void tremula_tensor_release(TremulaReleased<TremulaView> _view);

__attribute__((weak)) TremulaStatus tremula_tensor_at(const TremulaView *t, size_t index, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_slice(const TremulaView *t, TremulaInterval interval, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_slices(const TremulaView *t, TremulaSlice<TremulaInterval> intervals, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_block(const TremulaView *t, TremulaSlice<size_t> begin, TremulaSlice<size_t> end, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_flatten(const TremulaView *t, TremulaInterval dims, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_reshape(const TremulaView *t, TremulaSlice<size_t> shape, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_reshape_partial(const TremulaView *t, TremulaInterval dims, TremulaSlice<size_t> sizes, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_dim_shuffle(const TremulaView *t, TremulaSlice<size_t> order, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_move_dims(const TremulaView *t, TremulaSlice<size_t> from, TremulaSlice<size_t> to, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_expand(const TremulaView *t, TremulaSlice<size_t> dims, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_squeeze(const TremulaView *t, TremulaSlice<size_t> dims, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_sub_sample(const TremulaView *t, size_t stride, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_upsample(const TremulaView *t, size_t times, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_broadcast(const TremulaView *t, size_t times, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_unbroadcast(const TremulaView *t, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_reverse(const TremulaView *t, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_reinterpret(const TremulaView *t, TremulaType element, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_concat(TremulaViews parts, size_t dim, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_metadata(const TremulaView *t, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_tensor_constant_value(const TremulaView *t, uint64_t *bits, bool *out);

__attribute__((weak)) TremulaStatus tremula_tensor_equals(const TremulaView *t, const TremulaView *other, bool *out);

__attribute__((weak)) TremulaStatus tremula_tensor_intersects(const TremulaView *t, const TremulaView *other, bool *out);

__attribute__((weak)) TremulaStatus tremula_tensor_is_contiguous(const TremulaView *t, bool *out);

__attribute__((weak)) TremulaStatus tremula_tensor_contains_aliases(const TremulaView *t, bool *out);

__attribute__((weak)) TremulaStatus tremula_tensor_contains_constant(const TremulaView *t, bool *out);

__attribute__((weak)) TremulaStatus tremula_tensor_describe(const TremulaView *t, bool in_full, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_tensor_regions(const TremulaView *t, TremulaSink<TremulaListed> out);

__attribute__((weak)) TremulaStatus tremula_tensor_sorted_regions(const TremulaView *t, TremulaSlice<TremulaInterval> intervals, bool distinct, bool aliases, TremulaSink<TremulaListed> out);

__attribute__((weak)) TremulaStatus tremula_graph_add_variable(const TremulaGraph *graph, TremulaType element, const TremulaView *metadata, TremulaSlice<size_t> shape, TremulaText name, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_constant(const TremulaGraph *graph, TremulaType element, const TremulaView *metadata, TremulaSlice<size_t> shape, TremulaValues values, TremulaText name, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_replica_index(const TremulaGraph *graph, TremulaText name, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_graph_clone(const TremulaGraph *graph, TremulaType element, const TremulaView *metadata, const TremulaView *like, size_t count, TremulaText name, TremulaCloning method, bool by_tile_region, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_graph_variable(const TremulaGraph *graph, size_t id, TremulaNewView *out);

__attribute__((weak)) TremulaStatus tremula_graph_set_initial_value(const TremulaGraph *graph, const TremulaView *t, TremulaValues values);

__attribute__((weak)) TremulaStatus tremula_graph_set_tile(const TremulaGraph *graph, const TremulaView *t, uint32_t tile);

__attribute__((weak)) TremulaStatus tremula_graph_set_mapping(const TremulaGraph *graph, const TremulaView *t, TremulaSlice<TremulaListed> mapping);

__attribute__((weak)) TremulaStatus tremula_graph_map_linearly(const TremulaGraph *graph, const TremulaView *t);

__attribute__((weak)) TremulaStatus tremula_graph_mapping(const TremulaGraph *graph, const TremulaView *t, bool *complete, TremulaSink<TremulaListed> out);

__attribute__((weak)) TremulaStatus tremula_graph_add_compute_set(const TremulaGraph *graph, TremulaText name, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_add_vertex(const TremulaGraph *graph, uint32_t set, TremulaText class_, uint32_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_vertex_count(const TremulaGraph *graph, size_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_set_vertex_tile(const TremulaGraph *graph, uint32_t vertex, uint32_t tile);

__attribute__((weak)) TremulaStatus tremula_graph_connect(const TremulaGraph *graph, TremulaField field, const TremulaView *t);

__attribute__((weak)) TremulaStatus tremula_graph_connect_narrowing(const TremulaGraph *graph, TremulaField field, const TremulaView *t);

__attribute__((weak)) TremulaStatus tremula_graph_connect_rows(const TremulaGraph *graph, TremulaField field, TremulaViews rows);

__attribute__((weak)) TremulaStatus tremula_graph_set_field(const TremulaGraph *graph, TremulaField field, TremulaValues values);

__attribute__((weak)) TremulaStatus tremula_graph_set_field_size(const TremulaGraph *graph, TremulaField field, size_t size);

__attribute__((weak)) TremulaStatus tremula_graph_field_size(const TremulaGraph *graph, TremulaField field, size_t *out);

__attribute__((weak)) TremulaStatus tremula_graph_field_type(const TremulaGraph *graph, TremulaText class_, TremulaText field, TremulaFieldType *out);

__attribute__((weak)) TremulaStatus tremula_graph_vertex_class(const TremulaGraph *graph, uint32_t vertex, uint32_t *set, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_graph_vertex_place(const TremulaGraph *graph, uint32_t id, TremulaVertexPlace *place, TremulaSink<char> out);

__attribute__((weak)) TremulaStatus tremula_graph_field_values(const TremulaGraph *graph, TremulaField field, TremulaSink<uint8_t> out);

__attribute__((weak)) TremulaStatus tremula_minimize(TremulaSlice<TremulaUnknown> unknowns, TremulaSlice<TremulaConstraint> constraints, TremulaSlice<uint32_t> operands, TremulaSlice<TremulaPrecedence> precedences, TremulaSlice<uint32_t> objectives, TremulaEvaluator evaluator, uint64_t *evaluations, TremulaSink<uint64_t> out);

}  // extern "C"

#define TREMULA_INTERFACE "0.1.0 (da0aae7e)"
