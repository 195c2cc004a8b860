// FIFOs and remote buffers.
#pragma once

#include <poplar/Type.hpp>

namespace tremula {
/// What FIFOs and remote buffers have in common.
class Channel {
public:
  const std::string &handle() const { return name; }
  poplar::Type elementType() const { return element; }
  std::size_t numElements() const { return elements; }
  void encode(Writer &writer) const { writer(object); }

protected:
  Handle object;
  std::string name;
  poplar::Type element;
  std::size_t elements = 0;
};
} // namespace tremula

namespace poplar {

enum class DataStreamType {
  HostToDeviceFIFO,
  DeviceToHostFIFO,
  HostToDeviceBuffer,
  DeviceToHostBuffer
};
enum class ReplicatedStreamMode { REPLICATE, BROADCAST };

class DataStream : public tremula::Channel {
public:
  DataStreamType type() const { return kind; }
  ReplicatedStreamMode replicatedMode() const { return mode; }
  unsigned replicationFactor() const { return replicas; }

private:
  friend class Graph;
  DataStreamType kind = DataStreamType::HostToDeviceFIFO;
  ReplicatedStreamMode mode = ReplicatedStreamMode::REPLICATE;
  unsigned replicas = 1;
};

class RemoteBuffer : public tremula::Channel {
public:
  std::size_t getRepeats() const { return repeats; }

private:
  friend class Graph;
  std::size_t repeats = 0;
};

} // namespace poplar
