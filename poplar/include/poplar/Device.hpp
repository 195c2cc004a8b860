// Emulated devices.
#pragma once

#include <poplar/Target.hpp>

namespace poplar {

/// Each engine that is loaded gets tiles of its own, so a device is never busy.
class Device {
public:
  Device() = default;
  Device(const Target &deviceTarget, unsigned deviceId) : target(deviceTarget), id(deviceId) {}

  static Device createCPUDevice(unsigned numIPUs = 1) {
    return Device(Target::createCPUTarget(false, numIPUs), 0);
  }

  unsigned getId() const { return id; }
  const Target &getTarget() const { return target; }
  bool attach() const { return target.getNumTiles() > 0; }
  void detach() const {}
  bool supportsRemoteBuffers() const { return true; }

  /// The IDs of its single IPUs.
  std::vector<unsigned> getDriverIDs() const {
    unsigned first = 0;
    for (unsigned size = 1; size < target.getNumIPUs(); size *= 2)
      first += rackSize / size;
    std::vector<unsigned> ids(target.getNumIPUs());
    std::iota(ids.begin(), ids.end(), id < first ? 0 : (id - first) * target.getNumIPUs());
    return ids;
  }

  Device createVirtualDevice(unsigned tilesPerIPU) const {
    if (tilesPerIPU == 0 || tilesPerIPU > target.getTilesPerIPU())
      throw invalid_machine_model("a virtual device cannot have " + std::to_string(tilesPerIPU) +
                                  " of " + std::to_string(target.getTilesPerIPU()) + " tiles");
    return Device(target.createVirtualTarget(target.getNumIPUs(), tilesPerIPU), id);
  }

private:
  friend class DeviceManager;
  enum : unsigned { rackSize = 64 };
  Target target;
  unsigned id = 0;
};

} // namespace poplar
