#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "kernels/routine.h"

// What the recurrences' kernels share.

namespace raddle::kernels {

using Strides3 = std::array<std::int64_t, 3>;

/// One launch of a routine `R`, which has `trace` and `prepare_launch` as a `SingleKernelRoutine` does, but
/// for a given tiling.
template <typename R, typename Tiling>
class TiledVariant final : public Variant {
 public:
  explicit TiledVariant(const Tiling& tiling) : tiling_(tiling) {}

  std::string name() const override { return tiling_.name(); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    kernel_ = &compile(backend, routine_of<R>(problem).trace(problem, backend.capabilities(), tiling_));
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    launcher.begin(problem);
    const std::int64_t groups = routine_of<R>(problem).prepare_launch(problem, launcher, tiling_);
    launcher.launch(*kernel_, groups);
  }

 private:
  Tiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

/// Small problems bring several tilings down to the same one, which is added once.
template <typename R, typename Tiling>
void add_tiling(Variants& variants, const Tiling& tiling) {
  const auto is_same = [&](const std::unique_ptr<Variant>& other) { return other->name() == tiling.name(); };
  if (std::none_of(variants.begin(), variants.end(), is_same))
    variants.push_back(std::make_unique<TiledVariant<R, Tiling>>(tiling));
}

/// Whether an operand starts on a piece, and moves by multiples of `lanes` along each of `strides`.
inline bool moves_in_vectors(const Problem& problem, int binding, std::span<const std::int64_t> strides,
                             int lanes) {
  return is_piece_aligned(problem, binding) &&
         std::all_of(strides.begin(), strides.end(),
                     [&](std::int64_t stride) { return stride % lanes == 0; });
}

/// On a CPU: the first `count` of a task's `width` channels, a vector at a time. A single vector gets no
/// loop, so that what local arrays hold for it can stay in registers.
inline void for_each_vector(Value count, int width, int lanes, FunctionRef<void(const Span&)> body) {
  Builder& builder = count.builder();
  const Value zero = builder.constant(0, count.dtype());
  if (width == lanes) return body({.index = zero, .lanes = lanes, .count = lanes > 1 ? count : Value()});
  lang::Team(builder, 1, {}, count.dtype()).for_each(zero, count, lanes, body);
}

/// The channels that a CPU's task may take, best first: wide ones stream memory, if that leaves tasks for
/// all.
inline std::vector<int> task_widths(std::int64_t rows, std::int64_t channels, int lanes, int widest,
                                    const runtime::Capabilities& capabilities) {
  int best = std::max(widest, lanes);
  while (best > lanes &&
         (best >= 2 * channels || rows * channels < std::int64_t{4} * best * capabilities.compute_units))
    best /= 2;
  return {best, best < channels ? 2 * best : best, std::max(best / 4, lanes)};
}

}  // namespace raddle::kernels
