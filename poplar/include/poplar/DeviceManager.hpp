// A pod of 256 emulated IPUs: each alone, then in pairs, in fours and so on.
#pragma once

#include <poplar/Device.hpp>

namespace poplar {

class DeviceManager {
public:
  static DeviceManager createDeviceManager() { return DeviceManager(); }

  std::size_t getNumDevices() const { return 2 * Device::podSize - 1; }

  std::vector<Device> getDevices(const OptionFlags &options = {}) const {
    const Target one(TargetType::IPU, tremula::get<TremulaDevice>(tremula_default_chip), options);
    std::vector<Device> devices;
    Device::forEachInPod([&](unsigned id, unsigned ipus, unsigned) {
      devices.emplace_back(one.createVirtualTarget(ipus, one.getTilesPerIPU()), id, false);
    });
    return devices;
  }

  std::vector<Device> getDevices(TargetType type, unsigned numIPUs,
                                 const OptionFlags &options = {}) const {
    std::vector<Device> devices;
    for (const Device &device : getDevices(options))
      if (type == TargetType::IPU && device.getTarget().getNumIPUs() == numIPUs)
        devices.push_back(device);
    return devices;
  }

  Device getDevice(unsigned id, const OptionFlags &options = {}) const {
    if (id >= getNumDevices())
      throw runtime_error("there is no device " + std::to_string(id));
    return getDevices(options)[id];
  }

  std::vector<unsigned> getChildDeviceIds(unsigned parent, unsigned ipusInEach = 1) const {
    const Device device = getDevice(parent);
    if (ipusInEach == 0 || device.getTarget().getNumIPUs() % ipusInEach)
      throw runtime_error("device " + std::to_string(parent) + " has no parts of " +
                          std::to_string(ipusInEach) + " IPUs");
    return device.parts(ipusInEach);
  }
};

} // namespace poplar
