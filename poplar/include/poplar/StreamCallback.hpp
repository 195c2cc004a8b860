// The host's end of a stream, as code.
#pragma once

#include <tremula/Call.hpp>

namespace poplar {

/// Nothing is fetched ahead of time. When a program needs a transfer from the host, `prefetch` is
/// tried, then `fetch` if that had nothing, and `complete` follows.
class StreamCallback {
public:
  enum class Result { Success, NotAvailable };

  virtual ~StreamCallback() = default;
  virtual Result prefetch(void *) = 0;
  virtual void fetch(void *) = 0;
  virtual void complete() {}
  virtual void invalidatePrefetched() {}
};

using StreamCallbackBase = StreamCallback;

/// A callback that is never asked to prefetch.
class LegacyStreamCallback : public StreamCallback {
public:
  Result prefetch(void *) final { return Result::NotAvailable; }
};

/// Owns a StreamCallback, or any function of a `void *`.
class StreamCallbackHandle {
  template <class F> struct Function final : LegacyStreamCallback {
    explicit Function(F f) : function(std::move(f)) {}
    void fetch(void *p) override { function(p); }
    F function;
  };

public:
  template <class C,
            class = typename std::enable_if<std::is_base_of<StreamCallback, C>::value>::type>
  StreamCallbackHandle(std::unique_ptr<C> object) : callback(std::move(object)) {}
  template <class F, class = decltype(std::declval<F &>()(std::declval<void *>()))>
  StreamCallbackHandle(F function) : callback(std::make_shared<Function<F>>(std::move(function))) {}

  void transfer(void *p, bool mayPrefetch) const {
    if (!callback)
      throw stream_connection_error("a stream is connected to a null callback");
    if (!mayPrefetch || callback->prefetch(p) != StreamCallback::Result::Success)
      callback->fetch(p);
    callback->complete();
  }

private:
  std::shared_ptr<StreamCallback> callback;
};

} // namespace poplar
