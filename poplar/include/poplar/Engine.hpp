// Runs compiled programs on a device.
#pragma once

#include <poplar/Executable.hpp>
#include <poplar/HostFunctionCallback.hpp>
#include <poplar/StreamCallback.hpp>
#include <tremula/Callback.hpp>

#include <chrono>

namespace poplar {

class Engine {
  using Bytes = tremula::Bytes;
  using Buffers = tremula::Callback::Buffers;

public:
  using ProgressFunc = poplar::ProgressFunc;

  struct TimerTimePoint {
    std::chrono::steady_clock::time_point hostTime;
    std::uint64_t cycles;
  };

  Engine(const Graph &graph, ArrayRef<program::Program> programs, const OptionFlags &options = {},
         ProgressFunc progress = {}, const DebugContext & = {})
      : Engine(compileGraph(graph, programs, options, progress), options) {}
  Engine(const Graph &graph, const program::Program &program, const OptionFlags &options = {},
         ProgressFunc progress = {}, const DebugContext & = {})
      : Engine(compileGraph(graph, {program}, options, progress), options) {}
  Engine(const Executable &executable, const OptionFlags &options = {}) : state(new State) {
    state->options = tremula::call<OptionFlags>("host.engine_options", options);
    state->target = tremula::call<Target>("executable.device", executable);
    state->executable = executable;
    state->handle = tremula::call<tremula::Handle>("executable.new_engine", executable);
    setPrintStream(std::cout);
  }

  /// Starts afresh from the initial values. Connections are kept.
  void load(const Device &device) { ask("engine.load", device.getTarget()); }
  /// With `deploy`, the same as `load`.
  void prepare(const Device &device, const RuntimeOptions & = {}) { live().prepared = device; }
  void deploy() { load(live().prepared); }
  void run(unsigned program = 0, const std::string & /*debugName*/ = "",
           const RuntimeOptions & = {}) {
    std::uint64_t cycles = 0;
    try {
      cycles = ask<std::uint64_t>("engine.run", program);
    } catch (...) {
      rethrowParked();
      throw;
    }
    rethrowParked();
    state->cycles += cycles;
  }
  void loadAndRun(const Device &device, unsigned program = 0) {
    load(device);
    run(program);
  }
  void serializeExecutable(std::ostream &out) const { live().executable.serialize(out); }
  const OptionFlags &getEngineOptions() const { return live().options; }

  // Tensors and remote buffers

  void readTensor(StringRef name, void *begin, void *end) {
    ask("engine.read_tensor", name, Bytes::between(begin, end));
  }
  void readTensor(StringRef name, void *data) { ask("engine.read_tensor", name, Bytes::at(data)); }
  template <class T> void readTensor(StringRef name, gccs::ArrayRef<T> data) {
    readTensor(name, data.begin(), data.end());
  }
  void writeTensor(StringRef name, const void *begin, const void *end) {
    ask("engine.write_tensor", name, Bytes::between(begin, end));
  }
  void writeTensor(StringRef name, const void *data) {
    ask("engine.write_tensor", name, Bytes::at(data));
  }
  template <class T> void writeTensor(StringRef name, ArrayRef<T> data) {
    writeTensor(name, data.begin(), data.end());
  }
  template <class T> void writeTensor(StringRef name, gccs::ArrayRef<T> data) {
    writeTensor(name, data.begin(), data.end());
  }
  void copyFromRemoteBuffer(StringRef name, void *data, std::uint64_t repeat,
                            unsigned replica = 0) {
    ask("engine.read_remote", name, repeat, replica, Bytes::at(data));
  }
  void copyFromRemoteBuffer(const RemoteBuffer &buffer, void *data, std::uint64_t repeat,
                            unsigned replica = 0) {
    copyFromRemoteBuffer(buffer.handle(), data, repeat, replica);
  }
  void copyToRemoteBuffer(const void *data, StringRef name, std::uint64_t repeat,
                          unsigned replica = 0) {
    ask("engine.write_remote", name, repeat, replica, Bytes::at(data));
  }
  void copyToRemoteBuffer(const void *data, const RemoteBuffer &buffer, std::uint64_t repeat,
                          unsigned replica = 0) {
    copyToRemoteBuffer(data, buffer.handle(), repeat, replica);
  }

  // Streams. A buffer holds a transfer for each replica in turn, and may hold many rounds of them.

  void connectStream(StringRef name, void *data) {
    ask("engine.connect_buffer", name, tremula::Nothing(), Bytes::at(data));
  }
  void connectStream(StringRef name, void *begin, void *end) {
    ask("engine.connect_buffer", name, tremula::Nothing(), Bytes::between(begin, end));
  }
  template <class T> void connectStream(StringRef name, gccs::ArrayRef<T> data) {
    connectStream(name, data.begin(), data.end());
  }
  void connectStream(const DataStream &stream, void *data) { connectStream(stream.handle(), data); }
  void connectStream(const DataStream &stream, void *begin, void *end) {
    connectStream(stream.handle(), begin, end);
  }
  void connectStreamToCallback(StringRef name, StreamCallbackHandle callback) {
    keep(name, ~0u, "engine.connect_callback", transfer(name, callback), name, tremula::Nothing());
  }
  void connectStreamToCallback(StringRef name, unsigned replica, StreamCallbackHandle callback) {
    keep(name, replica, "engine.connect_callback", transfer(name, callback), name, replica);
  }
  void connectStreamToCallback(const DataStream &stream, StreamCallbackHandle callback) {
    connectStreamToCallback(stream.handle(), callback);
  }
  void connectStreamToCallback(const DataStream &stream, unsigned replica,
                               StreamCallbackHandle callback) {
    connectStreamToCallback(stream.handle(), replica, callback);
  }
  void connectHostFunction(StringRef name, unsigned replica, HostCallbackHandle callback) {
    const auto body = [callback](const Buffers &inputs, const Buffers &outputs) {
      std::vector<const void *> in;
      std::vector<void *> out;
      for (const Bytes &input : inputs)
        in.push_back(input.data);
      for (const Bytes &output : outputs)
        out.push_back(const_cast<void *>(output.data));
      callback(in, out);
    };
    keep(name, replica, "engine.connect_function", body, name, replica);
  }
  /// Each handle, followed by '+' for a stream to the device or '-' for one to the host.
  std::vector<std::string> listStreams() const {
    std::vector<std::string> names;
    for (const auto &stream : ask<std::vector<std::pair<std::string, bool>>>("engine.streams"))
      names.push_back(stream.first + (stream.second ? '-' : '+'));
    return names;
  }

  /// Codelets and PrintTensor share one stream, which is std::cout at first.
  void setPrintStream(std::ostream &out) {
    const auto body = [&out](const Buffers &text, const Buffers &) {
      out.write(static_cast<const char *>(text[0].data), static_cast<std::streamsize>(text[0].size))
          .flush();
    };
    keep("", ~1u, "engine.connect_printer", body);
  }
  void setPrintTensorStream(std::ostream &out) { setPrintStream(out); }

  // Profiles. Every run is counted unless that is switched off, whatever the options.

  void enableExecutionProfiling() { ask("engine.set_profiling", true); }
  void disableExecutionProfiling() { ask("engine.set_profiling", false); }
  void resetExecutionProfile() { ask("engine.reset_profile"); }
  void printProfileSummary(std::ostream &out, const OptionFlags &options = {}) const {
    out << ask<std::string>("engine.summary", options);
  }
  ProfileValue getGraphProfile() const {
    const Target &target = live().target;
    const ProfileValue::Map facts{{"numIPUs", target.getNumIPUs()},
                                  {"tilesPerIPU", target.getTilesPerIPU()},
                                  {"numTiles", target.getNumTiles()},
                                  {"bytesPerTile", target.getBytesPerTile()},
                                  {"clockFrequency", target.getTileClockFrequency()}};
    ProfileValue::Map members = profile("engine.graph_profile");
    members["target"] = facts;
    return members;
  }
  ProfileValue getExecutionProfile() const {
    ProfileValue::Map members = profile("engine.execution_profile");
    members["simulation"] = ProfileValue::Map{{"cycles", members["execution"]["cycles"]["total"]}};
    return members;
  }
  TimerTimePoint getTimeStamp() const { return {std::chrono::steady_clock::now(), live().cycles}; }
  static std::string reportTiming(const TimerTimePoint &start, const TimerTimePoint &end) {
    const double seconds = std::chrono::duration<double>(end.hostTime - start.hostTime).count();
    return "Host time: " + std::to_string(seconds) +
           " s, emulated cycles: " + std::to_string(end.cycles - start.cycles);
  }

private:
  // On the heap, because the library keeps the addresses of callbacks while the engine moves.
  struct State {
    OptionFlags options;
    Target target;
    Device prepared;
    Executable executable;
    std::exception_ptr parked;
    std::map<std::pair<std::string, unsigned>, std::unique_ptr<tremula::Callback>> callbacks;
    tremula::Handle handle;
    std::uint64_t cycles = 0;
  };
  std::unique_ptr<State> state;

  ProfileValue::Map profile(const char *name) const {
    const auto nodes = ask<std::vector<tremula::ProfileNode>>(name);
    const tremula::ProfileNode *next = nodes.data();
    return tremula::readProfile(next).asMap();
  }

  State &live() const {
    if (!state)
      throw runtime_error("an engine was used after it was moved");
    return *state;
  }

  template <class Result = tremula::Nothing, class... Arguments>
  Result ask(const char *name, const Arguments &...arguments) const {
    return tremula::call<Result>(name, live().handle, arguments...);
  }

  /// Makes a call whose last argument is a callback, and keeps that in place of the one before.
  template <class... Arguments>
  void keep(const std::string &owner, unsigned replica, const char *name,
            tremula::Callback::Body body, const Arguments &...arguments) {
    std::unique_ptr<tremula::Callback> callback(
        new tremula::Callback(std::move(body), live().parked));
    ask(name, arguments..., *callback);
    state->callbacks[std::make_pair(owner, replica)] = std::move(callback);
  }

  tremula::Callback::Body transfer(const std::string &name,
                                   const StreamCallbackHandle &callback) const {
    const OptionFlags &options = live().options;
    const OptionFlags::OptionFlag off("exchange.enablePrefetch", "false");
    const bool mayPrefetch = !ask<bool>("engine.is_output", name) &&
                             std::find(options.begin(), options.end(), off) == options.end();
    return [callback, mayPrefetch](const Buffers &, const Buffers &buffer) {
      callback.transfer(const_cast<void *>(buffer[0].data), mayPrefetch);
    };
  }

  void rethrowParked() {
    std::exception_ptr thrown;
    std::swap(thrown, live().parked);
    if (thrown)
      std::rethrow_exception(thrown);
  }
};

} // namespace poplar
