// Trace points. As under Poplar when no trace is asked for, they record nothing.
#pragma once

#include <string>

namespace pvti {

struct TraceChannel {
  TraceChannel(const char *channelName) : name(channelName) {}
  const char *name;
};

class Tracepoint {
public:
  Tracepoint(TraceChannel *, const std::string & /*label*/) {}
  Tracepoint(const Tracepoint &) = delete;
  ~Tracepoint() {}

  static void begin(TraceChannel *, const std::string & /*label*/) {}
  static void end(TraceChannel *, const std::string & /*label*/) {}
};

} // namespace pvti
