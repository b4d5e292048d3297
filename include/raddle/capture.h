#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "raddle/tensor.h"

namespace raddle {

/// The recordings of one function, with any number of arguments. `capture` is the convenient form.
class RADDLE_API Recordings {
 public:
  /// It may change its arguments.
  using Function = std::function<std::vector<Tensor>(std::span<Tensor> arguments)>;

  struct Outcome {
    std::vector<Tensor> results;
    /// What the function has made of each argument. Undefined for one that it left alone.
    std::vector<Tensor> arguments;
  };

  Recordings();

  /// Replays a recording that holds for these arguments, or else calls `function` and records it. The
  /// function must be the same in every call. Any number of threads may call at once.
  Outcome call(const Function& function, std::span<const Tensor> arguments) const;

  /// How many calls were replayed.
  std::int64_t replays() const;
  /// Why the last call of the function itself left no recording. Empty if it left one.
  std::string obstacle() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// What `capture` gives. Copies share their recordings.
template <typename Function>
class Captured {
 public:
  explicit Captured(Function function) : function_(std::move(function)) {}

  template <std::same_as<Tensor>... Tensors>
  auto operator()(const Tensors&... arguments) const {
    using Result = std::invoke_result_t<const Function&, const Tensors&...>;
    static_assert(
        std::is_void_v<Result> || std::same_as<Result, Tensor> || std::same_as<Result, std::vector<Tensor>>,
        "A captured function returns a Tensor, a std::vector of them, or nothing.");
    const auto spread = [this]<std::size_t... i>([[maybe_unused]] std::span<const Tensor> given,
                                                 std::index_sequence<i...>) {
      return function_(given[i]...);
    };
    const auto function = [&spread](std::span<Tensor> given) -> std::vector<Tensor> {
      if constexpr (std::is_void_v<Result>) {
        spread(given, std::index_sequence_for<Tensors...>());
        return {};
      } else {
        return {spread(given, std::index_sequence_for<Tensors...>())};
      }
    };
    [[maybe_unused]] std::vector<Tensor> results =
        recordings_.call(function, std::array<Tensor, sizeof...(Tensors)>{arguments...}).results;
    if constexpr (std::same_as<Result, Tensor>) {
      return Tensor(std::move(results[0]));
    } else if constexpr (!std::is_void_v<Result>) {
      return results;
    }
  }

  std::int64_t replays() const { return recordings_.replays(); }
  std::string obstacle() const { return recordings_.obstacle(); }

 private:
  Function function_;
  Recordings recordings_;
};

/// A callable with the results of `function`, which takes tensors. The first call with arguments of some
/// shapes runs it and records its kernels. Later calls replay those, and do not run the function, so whatever
/// else it reads from the host stays as it was. Tensors that it reaches for by itself are followed through
/// their writes.
template <typename Function>
Captured<Function> capture(Function function) {
  return Captured<Function>(std::move(function));
}

/// Whether this thread is inside a captured function.
RADDLE_API bool is_capturing();

/// Gives `x` a new value of its own shape and dtype, as `+=` does. Unlike `=`, a recording follows it.
RADDLE_API void assign(Tensor& x, const Tensor& value);

}  // namespace raddle
