// Lets libpoplar call the user's code. Not for use by programs.
#pragma once

#include <tremula/Call.hpp>

#include <exception>

namespace tremula {

/// An exception cannot pass through the library, so it is parked until the run has ended.
class Callback {
public:
  using Buffers = std::vector<Bytes>;
  using Body = std::function<void(const Buffers &inputs, const Buffers &outputs)>;

  Callback(Body code, std::exception_ptr &parking) : body(std::move(code)), parked(parking) {}

  void encode(Writer &writer) const {
    writer.slot(Kind::Callback, reinterpret_cast<std::uintptr_t>(&enter),
                reinterpret_cast<std::uintptr_t>(this));
  }

private:
  Body body;
  std::exception_ptr &parked;

  static bool enter(const Callback *self, const Slot *slots) {
    try {
      const auto buffers = Reader(slots).get<std::pair<Buffers, Buffers>>();
      self->body(buffers.first, buffers.second);
      return true;
    } catch (...) {
      self->parked = std::current_exception();
      return false;
    }
  }
};

} // namespace tremula
