#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <numbers>
#include <tuple>

#include "core/arithmetic.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/positional.h"

namespace raddle::nn {
namespace {

using ops::OperationScope;

/// Slow rotations are stretched by the whole factor, fast ones not at all, and those between by a blend.
double stretched(double frequency, const Llama3Scaling& scaling) {
  const double turns =
      static_cast<double>(scaling.original_max_position_embeddings) * frequency / (2 * std::numbers::pi);
  const double kept = std::clamp(
      (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor), 0.0, 1.0);
  return frequency * ((1 - kept) / scaling.factor + kept);
}

/// The angle for each position, as `[2, size / 2]` or, interleaved, `[size / 2, 2]`. It is negative for the
/// first of each pair, which gives the sine its sign. Computed in `Real`, as checkpoints were trained with
/// it.
template <typename Real>
Tensor make_frequencies(std::int64_t size, const RopeOptions& options, Device device) {
  const std::int64_t pairs = size / 2;
  std::vector<Real> table(size);
  for (std::int64_t i = 0; i < pairs; ++i) {
    Real frequency =
        1 / std::pow(static_cast<Real>(options.base), static_cast<Real>(2 * i) / static_cast<Real>(size));
    if (options.scaling) frequency = static_cast<Real>(stretched(frequency, *options.scaling));
    table[options.interleaved ? 2 * i : i] = -frequency;
    table[options.interleaved ? 2 * i + 1 : pairs + i] = frequency;
  }
  return asarray(table, options.interleaved ? Shape{pairs, 2} : Shape{2, pairs}, device);
}

/// Every layer asks for the same table at every step, so the last few are kept.
Tensor frequencies(std::int64_t size, const RopeOptions& options, DType dtype, Device device) {
  constexpr std::size_t most_tables = 16;
  const Llama3Scaling scaling = options.scaling.value_or(Llama3Scaling{.factor = 0});
  const std::tuple key(device, dtype, size, options.base, options.interleaved, scaling.factor,
                       scaling.low_freq_factor, scaling.high_freq_factor,
                       scaling.original_max_position_embeddings);
  struct Tables {
    std::mutex mutex;
    std::deque<std::pair<std::remove_const_t<decltype(key)>, Tensor>> entries;
  };
  // Never destroyed: its tensors must not outlive their devices' drivers.
  static auto* tables = new Tables;
  const std::lock_guard lock(tables->mutex);
  for (const auto& [known, table] : tables->entries) {
    if (known == key) return table;
  }
  if (tables->entries.size() == most_tables) tables->entries.pop_front();
  const auto make = dtype == float64 ? make_frequencies<double> : make_frequencies<float>;
  return tables->entries.emplace_back(key, make(size, options, device)).second;
}

void check(const Tensor& x, const RopeOptions& options) {
  if (!is_floating(x.dtype())) fail<TypeError>("rope: needs a float dtype, not {}.", x.dtype());
  if (x.ndim() < 2 || x.shape(-1) % 2 != 0) {
    fail<ValueError>("rope: needs [..., length, size] with an even size, not {}.", x.shape());
  }
  if (!(options.base > 0)) fail<ValueError>("rope: the base must be positive, not {}.", options.base);
  const Llama3Scaling scaling = options.scaling.value_or(Llama3Scaling{});
  if (!(scaling.factor > 0 && scaling.high_freq_factor > scaling.low_freq_factor)) {
    fail<ValueError>("rope: scaling needs a positive factor, and high_freq_factor above low_freq_factor.");
  }
}

}  // namespace

Tensor rope(const Tensor& x, const RopeOptions& options) {
  const OperationScope scope("rope");
  check(x, options);
  const Tensor table = frequencies(x.shape(-1), options, accumulator_of(x.dtype()), x.device());
  const DType whole =
      fusion::integers_for(options.offset, checked_add(options.offset, x.shape(-2)).value_or(options.offset));
  const Tensor angles = (fusion::positions({x.shape(-2), 1, 1}, whole, x.device()) + options.offset) * table;
  Shape paired = x.shape();
  paired.back() = table.shape(0);
  paired.push_back(table.shape(1));
  const Tensor pairs = reshape(x, paired);
  const Tensor rotated = pairs * cos(angles) + flip(pairs, options.interleaved ? -1 : -2) * sin(angles);
  return reshape(astype(rotated, x.dtype()), x.shape());
}

}  // namespace raddle::nn
