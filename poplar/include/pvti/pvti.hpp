// Trace points. With PVTI_OPTIONS='{"enable":"true"}' they go to a file in Chrome's trace format.
#pragma once

#include <tremula/Call.hpp>

namespace pvti {

struct TraceChannel {
  TraceChannel(const char *channelName) : name(channelName) {}
  const char *name;
};

/// A span that lasts as long as the object, or from `begin` to `end`.
class Tracepoint {
public:
  Tracepoint(TraceChannel *traceChannel, const std::string &traceLabel)
      : channel(traceChannel), label(traceLabel) {
    begin(channel, label);
  }
  Tracepoint(const Tracepoint &) = delete;
  ~Tracepoint() {
    try {
      end(channel, label);
    } catch (const std::exception &error) {
      std::cerr << "pvti: " << error.what() << '\n';
    }
  }

  static void begin(TraceChannel *on, const std::string &text) { record(on, text, true); }
  static void end(TraceChannel *on, const std::string &text) { record(on, text, false); }

private:
  TraceChannel *channel;
  std::string label;

  static void record(TraceChannel *on, const std::string &text, bool begins) {
    tremula::call("host.trace", on && on->name ? on->name : "", text, begins);
  }
};

} // namespace pvti
