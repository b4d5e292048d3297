#include "ops/positional_frequencies.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <numbers>
#include <tuple>

#include "raddle/creation.h"

namespace raddle::ops {
namespace {

using nn::Llama3Scaling;
using nn::RopeOptions;
using nn::SectionLayout;
using nn::YarnScaling;

/// A pair's place in a ladder of frequencies that falls from 1 toward `1 / base`.
struct Rung {
  std::int64_t section;
  std::int64_t index;
  std::int64_t count;
};

Rung rung_of(std::int64_t pair, std::int64_t pairs, const RopeOptions& options) {
  const std::vector<std::int64_t>& sections = options.sections;
  if (sections.empty()) return {0, pair, pairs};
  if (options.section_layout == SectionLayout::cyclic) {
    const std::int64_t turn = pair % std::ssize(sections);
    return {pair / std::ssize(sections) < sections[turn] ? turn : 0, pair, pairs};
  }
  std::int64_t section = 0;
  std::int64_t within = pair;
  while (within >= sections[section]) within -= sections[section++];
  if (options.section_layout == SectionLayout::independent) return {section, within, sections[section]};
  return {section, pair, pairs};
}

/// Slow rotations are stretched by the whole factor, fast ones not at all, and those between by a blend.
double stretched(double frequency, double factor, double kept) {
  kept = std::clamp(kept, 0.0, 1.0);
  return frequency * ((1 - kept) / factor + kept);
}

double stretched(double frequency, const Llama3Scaling& scaling) {
  const double turns =
      static_cast<double>(scaling.original_max_position_embeddings) * frequency / (2 * std::numbers::pi);
  return stretched(frequency, scaling.factor,
                   (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor));
}

/// YaRN's blend is linear in the pair's index.
double stretched(double frequency, const YarnScaling& yarn, Rung rung, double base) {
  const auto count = static_cast<double>(rung.count);
  const auto index_for = [&](double turns) {
    const auto context = static_cast<double>(yarn.original_max_position_embeddings);
    return count * std::log(context / (2 * std::numbers::pi * turns)) / std::log(base);
  };
  const double fast = index_for(yarn.beta_fast);
  const double slow = index_for(yarn.beta_slow);
  const double first = std::max(yarn.truncate ? std::floor(fast) : fast, 0.0);
  const double last = std::min(yarn.truncate ? std::ceil(slow) : slow, 2 * count - 1);
  const double width = last == first ? 0.001 : last - first;
  return stretched(frequency, yarn.factor, 1 - (static_cast<double>(rung.index) - first) / width);
}

/// Computed in `Real`, as checkpoints were trained with it.
template <typename Real>
Tensor make_frequencies(std::int64_t size, const RopeOptions& options, Device device) {
  const std::int64_t pairs = size / 2;
  const std::int64_t sections = std::ssize(options.sections);
  std::vector<Real> table(std::max<std::int64_t>(sections, 1) * pairs);
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const Rung rung = rung_of(pair, pairs, options);
    double frequency = 1 / std::pow(static_cast<Real>(options.base),
                                    static_cast<Real>(rung.index) / static_cast<Real>(rung.count));
    if (options.scaling) frequency = stretched(frequency, *options.scaling);
    if (options.yarn) frequency = stretched(frequency, *options.yarn, rung, options.base);
    table[rung.section * pairs + pair] = static_cast<Real>(frequency);
  }
  return asarray(table, sections == 0 ? Shape{pairs} : Shape{sections, pairs}, device);
}

}  // namespace

/// Every layer asks for the same table at every step, so the last few are kept.
Tensor rope_frequencies(std::int64_t size, const RopeOptions& options, DType dtype, Device device) {
  constexpr std::size_t most_tables = 16;
  const Llama3Scaling scaling = options.scaling.value_or(Llama3Scaling{.factor = 0});
  const YarnScaling yarn = options.yarn.value_or(YarnScaling{.factor = 0});
  const std::tuple key(device, dtype, size, options.base, options.sections, options.section_layout,
                       scaling.factor, scaling.low_freq_factor, scaling.high_freq_factor,
                       scaling.original_max_position_embeddings, yarn.factor,
                       yarn.original_max_position_embeddings, yarn.beta_fast, yarn.beta_slow, yarn.truncate);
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

double attention_factor(const YarnScaling& yarn) {
  if (yarn.attention_factor) return *yarn.attention_factor;
  const auto grown = [&](double scale) { return 1 + 0.1 * scale * std::log(std::max(yarn.factor, 1.0)); };
  return yarn.mscale != 0 && yarn.mscale_all_dim != 0 ? grown(yarn.mscale) / grown(yarn.mscale_all_dim)
                                                      : grown(1);
}

}  // namespace raddle::ops
