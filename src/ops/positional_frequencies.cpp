#include "ops/positional_frequencies.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "ops/table_cache.h"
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

TableKey key_of(std::int64_t size, const RopeOptions& options, DType dtype, Device device) {
  TableKey key{"rope", device, dtype, {size, key_bits(options.base)}};
  const auto add = [&](std::initializer_list<double> numbers) {
    for (const double number : numbers) key.numbers.push_back(key_bits(number));
  };
  if (const std::optional<Llama3Scaling>& scaling = options.scaling) {
    key.name = "llama3 rope";
    add({scaling->factor, scaling->low_freq_factor, scaling->high_freq_factor});
    key.numbers.push_back(scaling->original_max_position_embeddings);
  }
  if (const std::optional<YarnScaling>& yarn = options.yarn) {
    key.name = yarn->truncate ? "truncated yarn rope" : "yarn rope";
    add({yarn->factor, yarn->beta_fast, yarn->beta_slow});
    key.numbers.push_back(yarn->original_max_position_embeddings);
  }
  if (!options.sections.empty()) key.numbers.push_back(static_cast<std::int64_t>(options.section_layout));
  for (const std::int64_t pairs : options.sections) key.numbers.push_back(pairs);
  return key;
}

}  // namespace

Tensor rope_frequencies(std::int64_t size, const RopeOptions& options, DType dtype, Device device) {
  const auto make = dtype == float64 ? make_frequencies<double> : make_frequencies<float>;
  return cached_table(key_of(size, options, dtype, device), [&] { return make(size, options, device); });
}

double attention_factor(const YarnScaling& yarn) {
  if (yarn.attention_factor) return *yarn.attention_factor;
  const auto grown = [&](double scale) { return 1 + 0.1 * scale * std::log(std::max(yarn.factor, 1.0)); };
  return yarn.mscale != 0 && yarn.mscale_all_dim != 0 ? grown(yarn.mscale) / grown(yarn.mscale_all_dim)
                                                      : grown(1);
}

}  // namespace raddle::ops
