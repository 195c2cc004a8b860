// An emulated device of any geometry. It runs machine code like any other.
#pragma once

#include <poplar/Device.hpp>

namespace poplar {

struct IPUModel {
  enum class RelativeSyncDelayType { AUTO, NO_DELAY };

  explicit IPUModel(const char *version = "ipu2")
      : IPUVersion(version),
        tilesPerIPU(Target(TargetType::IPU_MODEL, version, 1).getTilesPerIPU()) {}

  std::string IPUVersion;
  unsigned numIPUs = 1;
  unsigned tilesPerIPU;

  // These steer Poplar's estimates of cycles. Here cycles are counted, and they have no effect.
  unsigned minIPUSyncDelay = 0;
  RelativeSyncDelayType relativeSyncDelay = RelativeSyncDelayType::AUTO;
  bool compileIPUCode = true;

  Device createDevice(const OptionFlags &options = {}, bool /*accurateHalf*/ = false,
                      unsigned id = 0) const {
    tremula::checkOptions("a target", options);
    return Device(Target(TargetType::IPU_MODEL, IPUVersion, numIPUs)
                      .createVirtualTarget(numIPUs, tilesPerIPU),
                  id);
  }
};

} // namespace poplar
