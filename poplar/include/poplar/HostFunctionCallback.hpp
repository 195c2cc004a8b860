// The host's side of a host function.
#pragma once

#include <tremula/Call.hpp>

namespace poplar {

class HostCallback {
public:
  virtual ~HostCallback() = default;
  virtual void operator()(ArrayRef<const void *> inputs, ArrayRef<void *> outputs) = 0;
};

/// Owns a HostCallback, or any function with its parameters.
class HostCallbackHandle {
  using Inputs = ArrayRef<const void *>;
  using Outputs = ArrayRef<void *>;

public:
  template <class C, class = typename std::enable_if<std::is_base_of<HostCallback, C>::value>::type>
  HostCallbackHandle(std::unique_ptr<C> object) {
    share(std::shared_ptr<C>(std::move(object)));
  }
  template <class F, class = decltype(std::declval<F &>()(Inputs(), Outputs()))>
  HostCallbackHandle(F f) {
    share(std::make_shared<F>(std::move(f)));
  }

  void operator()(Inputs inputs, Outputs outputs) const { function(inputs, outputs); }

private:
  std::function<void(Inputs, Outputs)> function;

  template <class F> void share(std::shared_ptr<F> f) {
    function = [f](Inputs inputs, Outputs outputs) { (*f)(inputs, outputs); };
  }
};

} // namespace poplar
