// What a device is made of.
#pragma once

#include <poplar/OptionFlags.hpp>
#include <poplar/TypeConversion.hpp>

namespace poplar {

enum class TargetType { IPU, IPU_MODEL, CPU };

inline std::string toString(TargetType type) {
  return type == TargetType::IPU ? "IPU" : type == TargetType::CPU ? "CPU" : "IPU_MODEL";
}

class Target {
public:
  Target() = default;

  /// `numIPUs` whole chips of the architecture "ipu1", "ipu2" or "ipu21".
  Target(TargetType targetType, StringRef architecture, unsigned numIPUs)
      : type(targetType), chip(architecture), ipus(numIPUs) {
    std::tie(tiles, clock) = tremula::call<std::pair<unsigned, std::uint64_t>>("host.chip", chip);
  }

  static Target createCPUTarget(bool /*accurateHalf*/ = false, unsigned numIPUs = 1) {
    return Target(TargetType::CPU, "ipu2", numIPUs).createVirtualTarget(numIPUs, 1);
  }
  static Target createIPUTarget(unsigned numIPUs, StringRef system,
                                const OptionFlags &options = {}) {
    tremula::checkOptions("a target", options);
    const bool bow = system.compare(0, 3, "BOW") == 0 || system.compare(0, 3, "Bow") == 0;
    const bool pod = system.compare(0, 4, "IPU-") == 0 || system == "M2000";
    return Target(TargetType::IPU,
                  bow                ? "bow"
                  : pod              ? "ipu2"
                  : system == "C600" ? "ipu21"
                                     : system.c_str(),
                  numIPUs);
  }
  static Target createIPUTarget(unsigned numIPUs, unsigned tilesPerIPU, StringRef system,
                                const OptionFlags &options = {}) {
    return createIPUTarget(numIPUs, system, options).createVirtualTarget(numIPUs, tilesPerIPU);
  }
  Target createVirtualTarget(unsigned numIPUs, unsigned tilesPerIPU) const {
    Target target = *this;
    target.ipus = numIPUs;
    target.tiles = tilesPerIPU;
    return target;
  }

  TargetType getTargetType() const { return type; }
  StringRef getTargetArchString() const { return chip == "bow" ? "ipu2" : chip.c_str(); }
  StringRef getTargetSystemString() const { return getTargetArchString(); }
  unsigned getNumIPUs() const { return ipus; }
  unsigned getTilesPerIPU() const { return tiles; }
  unsigned getNumTiles() const { return ipus * tiles; }
  unsigned getNumWorkerContexts() const { return 6; }
  unsigned getBytesPerTile() const { return (isMk1() ? 256 : 624) * 1024; }
  std::uint64_t getMemoryBytes() const { return std::uint64_t(getBytesPerTile()) * getNumTiles(); }
  double getTileClockFrequency() const { return static_cast<double>(clock); }
  unsigned getExchangeBytesPerCycle() const { return 4; }
  unsigned getMemcpyBytesPerCycle() const { return 8; }
  bool supportsExchangeBusSharing() const { return true; }
  unsigned getTilesPerSharedExchangeBus() const { return 2; }
  unsigned getDataPathWidth() const { return 64; }
  unsigned getNumStrideBits() const { return 10; }
  unsigned getRptCountMax() const { return isMk1() ? 4095 : 65535; }
  std::size_t getAtomicStoreGranularity() const { return 4; }
  std::size_t getTypeSize(const Type &element) const { return element.bytes; }
  unsigned getVectorWidth(const Type &element) const {
    return static_cast<unsigned>(8 / std::max<std::size_t>(element.bytes, 1));
  }
  unsigned getFloatVectorWidth() const { return getVectorWidth(FLOAT); }
  unsigned getHalfVectorWidth() const { return getVectorWidth(HALF); }
  unsigned getQuarterVectorWidth() const { return getVectorWidth(QUARTER); }
  unsigned getWeightsPerConvUnit(const Type &element) const { return 4 * getVectorWidth(element); }
  unsigned getInterleavedMemoryElementIndex() const { return isMk1() ? 8 : 13; }
  /// Where each memory element starts. An interleaved pair counts as one, of twice the size.
  std::vector<unsigned> getMemoryElementOffsets() const {
    std::vector<unsigned> offsets;
    for (unsigned offset = 0; offset < getBytesPerTile();) {
      offsets.push_back(offset);
      offset += offsets.size() > getInterleavedMemoryElementIndex() ? 32768 : 16384;
    }
    return offsets;
  }

  bool operator==(const Target &other) const { return key() == other.key(); }
  bool operator!=(const Target &other) const { return key() != other.key(); }
  bool operator<(const Target &other) const { return key() < other.key(); }

  void encode(tremula::Writer &writer) const { writer(chip, ipus, tiles); }
  void decode(tremula::Reader &reader) {
    *this = Target(TargetType::IPU, reader.get<std::string>(), 0);
    std::tie(ipus, tiles) = reader.get<std::pair<unsigned, unsigned>>();
  }

private:
  TargetType type = TargetType::CPU;
  std::string chip = "ipu2";
  unsigned ipus = 0, tiles = 0;
  std::uint64_t clock = 0;

  bool isMk1() const { return chip == "ipu1"; }
  std::tuple<TargetType, std::string, unsigned, unsigned> key() const {
    return std::make_tuple(type, chip, ipus, tiles);
  }
};

} // namespace poplar
