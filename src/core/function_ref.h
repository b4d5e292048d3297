#pragma once

#include <type_traits>
#include <utility>

namespace raddle {

template <typename Signature>
class FunctionRef;

/// A parameter that refers to a callable without owning it or allocating.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <typename Callable>
  requires(!std::is_same_v<Callable, FunctionRef> &&
           std::is_invocable_r_v<Result, const Callable&, Arguments...>) FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(erased))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace raddle
