// Emulated devices.
#pragma once

#include <poplar/Target.hpp>

#include <atomic>

namespace poplar {

/// Each engine that is loaded gets tiles of its own, so a device is never busy.
class Device {
public:
  Device() = default;
  Device(const Device &) = default;
  Device &operator=(const Device &) = default;

  static Device createCPUDevice(unsigned numIPUs = 1) {
    return Device(Target::createCPUTarget(false, numIPUs), 0);
  }
  static Device createSimulatorDevice(const Target &target, const OptionFlags &options = {}) {
    tremula::call(tremula_check_options, TremulaOwner::Target, options);
    return Device(target, 0);
  }
  Device createVirtualDevice(unsigned tilesPerIPU) const {
    if (tilesPerIPU == 0 || tilesPerIPU > target.getTilesPerIPU())
      throw invalid_machine_model("a virtual device cannot have " + std::to_string(tilesPerIPU) +
                                  " of " + std::to_string(target.getTilesPerIPU()) + " tiles");
    Device part = *this;
    part.target = target.createVirtualTarget(target.getNumIPUs(), tilesPerIPU);
    return part;
  }

  unsigned getId() const { return id; }
  const Target &getTarget() const { return target; }
  bool attach() const { return attached && (*attached = true); }
  void detach() const {
    if (attached)
      *attached = false;
  }
  /// An engine starts afresh whenever it is loaded, so there is no state to clear.
  void reset() const { requireAttached("reset"); }
  bool supportsRemoteBuffers() const { return true; }
  bool hasGateway() const { return target.getGatewayMode(); }

  /// The IDs of its single IPUs.
  std::vector<unsigned> getDriverIDs() const { return parts(1); }
  /// There is no driver, so all are zero.
  void getDriverVersion(unsigned &major, unsigned &minor, unsigned &point) const {
    major = minor = point = 0;
  }
  std::map<std::string, std::string> getAttributes() const {
    return {{"id", std::to_string(id)},
            {"target", "Tremula"},
            {"ipu architecture", target.getTargetArchString()}};
  }
  /// An emulated IPU belongs to no NUMA node, which is -1.
  std::vector<int> getNumaTopology() const { return std::vector<int>(target.getNumIPUs(), -1); }
  std::unordered_set<int> getNumaNodesUsedForIPUs() const { return {}; }

  // Not for use by programs
  Device(const Target &deviceTarget, unsigned deviceId, bool isAttached = true)
      : target(deviceTarget), id(deviceId),
        attached(std::make_shared<std::atomic<bool>>(isAttached)) {}
  void requireAttached(const std::string &action) const {
    if (!attached || !*attached)
      throw runtime_error("cannot " + action + " device " + std::to_string(id) +
                          ", which is not attached: call Device::attach first");
  }

private:
  friend class DeviceManager;
  enum : unsigned { rackSize = 64, podSize = 256 };
  Target target;
  unsigned id = 0;
  std::shared_ptr<std::atomic<bool>> attached;

  /// Visits the ID, the IPUs and the first IPU of each device of the pod. Those of its first rack
  /// come first, and otherwise the smaller ones.
  template <class Visit> static void forEachInPod(Visit visit) {
    unsigned id = 0;
    for (const bool inRack : {true, false})
      for (unsigned ipus = 1; ipus <= podSize; ipus *= 2)
        for (unsigned first = 0; first < podSize; first += ipus)
          if ((first + ipus <= rackSize) == inRack)
            visit(id++, ipus, first);
  }
  /// The devices of `ipus` IPUs that make up this one.
  std::vector<unsigned> parts(unsigned ipus) const {
    unsigned start = 0;
    forEachInPod(
        [&](unsigned other, unsigned, unsigned first) { start += other == id ? first : 0; });
    std::vector<unsigned> ids;
    forEachInPod([&](unsigned part, unsigned size, unsigned first) {
      if (size == ipus && first >= start && first - start < target.getNumIPUs())
        ids.push_back(part);
    });
    return ids;
  }
};

} // namespace poplar
