#include "tune/trials.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/layout.h"
#include "core/log.h"
#include "core/numbers.h"
#include "raddle/error.h"
#include "raddle/settings.h"
#include "tune/background_builds.h"
#include "tune/budget.h"

namespace raddle::tune {
namespace {

using kernels::Launcher;
using kernels::Problem;
using kernels::Variant;

/// Repeated, it is a NaN or a huge negative number in every float dtype.
constexpr std::uint8_t poison = 0xfe;
constexpr std::int64_t sample_elements = 1 << 15;
constexpr int most_launches = 20;

/// The problem with its outputs moved to scratch memory that has the same layout and alignment.
class Rehearsal {
 public:
  Rehearsal(Problem problem, Launcher& launcher) : problem_(std::move(problem)), launcher_(launcher) {
    for (const kernels::Store store : problem_.stores) {
      const kernels::Access& access = problem_.accesses[store.access];
      const Reach reach = reach_of(problem_.extents, access.strides);
      const int size = size_of(access.dtype);
      runtime::Binding& binding = problem_.bindings[access.binding];
      const std::int64_t start = (binding.offset + reach.first * size) % 256;
      const std::int64_t bytes = reach.count() * size;
      // Complex numbers are compared part by part.
      const DType dtype = real_dtype_of(access.dtype);
      outputs_.push_back(
          {launcher.allocator().allocate(start + bytes), dtype, start, bytes / size_of(dtype)});
      binding = outputs_.back().block.binding(start - reach.first * size);
    }
  }

  /// From now on, timed launches take turns among copies of the inputs.
  void leave_caches() {
    constexpr std::int64_t beyond_caches = 256 << 20;
    // Smaller buffers hardly count, and some are words that the host reads.
    constexpr std::int64_t least_bytes = 64 << 10;
    ballast_ = launcher_.allocator().allocate(beyond_caches);
    std::map<void*, std::int64_t> inputs;
    for (const runtime::Binding& binding : problem_.bindings) {
      if (binding.size >= least_bytes) inputs[binding.memory] = binding.size;
    }
    for (const Output& output : outputs_) inputs.erase(output.block.binding().memory);
    std::int64_t bytes = 1;
    for (const auto& [memory, size] : inputs) bytes += size;
    copies_.resize(std::min<std::int64_t>(ceil_div(beyond_caches / 2, bytes) - 1, most_launches), problem_);
    for (Problem& copy : copies_) {
      for (const auto& [memory, size] : inputs) {
        const runtime::Binding place = copied_.emplace_back(launcher_.allocator().allocate(size)).binding();
        launcher_.stream().copy(place, {memory, 0, size}, size);
        for (runtime::Binding& binding : copy.bindings) {
          if (binding.memory == memory) binding.memory = place.memory;
        }
      }
    }
  }

  /// Runs `variant` on poisoned outputs, and returns the elements at both ends of each.
  std::vector<std::vector<std::uint64_t>> sample(const Variant& variant, std::int64_t group_limit) {
    for (const Output& output : outputs_)
      launcher_.stream().fill(output.block.binding(), poison, output.block.binding().size);
    Launcher limited(launcher_.backend(), launcher_.stream(), launcher_.allocator());
    limited.group_limit = group_limit;
    variant.launch(problem_, limited);

    std::vector<std::vector<std::uint64_t>> samples;
    for (const Output& output : outputs_) {
      const int size = size_of(output.dtype);
      const std::int64_t count = std::min(output.elements, sample_elements);
      std::vector<std::byte> bytes(count * size);
      std::vector<std::uint64_t>& elements = samples.emplace_back();
      for (const std::int64_t first : {std::int64_t{0}, output.elements - count}) {
        launcher_.stream().download(bytes.data(), output.block.binding(output.start + first * size),
                                    count * size);
        for (std::int64_t i = 0; i < count; ++i)
          std::memcpy(&elements.emplace_back(), &bytes[i * size], size);
      }
    }
    return samples;
  }

  bool agrees(const std::vector<std::vector<std::uint64_t>>& expected,
              const std::vector<std::vector<std::uint64_t>>& actual) const {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (!is_close(expected[i], actual[i], outputs_[i].dtype)) return false;
    }
    return true;
  }

  double seconds(const Variant& variant, int launches) {
    if (ballast_) {
      launcher_.stream().fill(ballast_.binding(), 0, ballast_.binding().size);
      variant.launch(problem_, launcher_);
    }
    const std::unique_ptr<runtime::Marker> start = launcher_.stream().record(true);
    for (int i = 0; i < launches; ++i) {
      const std::size_t turn = i % (copies_.size() + 1);
      variant.launch(turn < copies_.size() ? copies_[turn] : problem_, launcher_);
    }
    const std::unique_ptr<runtime::Marker> stop = launcher_.stream().record(true);
    stop->synchronize();
    return stop->seconds_since(*start) / launches;
  }

 private:
  struct Output {
    runtime::Block block;
    DType dtype;
    std::int64_t start;
    std::int64_t elements;
  };

  /// Variants sum in different orders, so this only tells a wrong result from a rounded one.
  static bool is_close(const std::vector<std::uint64_t>& expected, const std::vector<std::uint64_t>& actual,
                       DType dtype) {
    constexpr double tolerance = 0.03;
    std::uint64_t unwritten = 0;
    std::memset(&unwritten, poison, size_of(dtype));
    double error = 0;
    double norm = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (expected[i] == unwritten) continue;
      const auto want = from_bits(expected[i], dtype).as<double>();
      const auto have = from_bits(actual[i], dtype).as<double>();
      if (!std::isfinite(want)) continue;
      error += (have - want) * (have - want);
      norm += want * want;
    }
    return error <= tolerance * tolerance * norm;
  }

  Problem problem_;
  Launcher& launcher_;
  std::vector<Output> outputs_;
  runtime::Block ballast_;  ///< Filling it empties the caches, and keeps the device busy for a while.
  std::vector<Problem> copies_;
  std::vector<runtime::Block> copied_;
};

/// Empty if the budget runs out before each has a time.
std::vector<double> time_variants(const Problem& problem, const kernels::Variants& variants,
                                  Rehearsal& rehearsal, Launcher& launcher, const char* operation) {
  constexpr double seconds_per_round = 1e-3;
  constexpr double seconds_per_variant = 0.1;
  constexpr int most_rounds = 5;
  constexpr std::int64_t reference_groups = 512;

  runtime::Backend& backend = launcher.backend();
  const std::unique_ptr<Variant> reference = kernels::reference_for(problem, backend.capabilities());
  const int count = static_cast<int>(variants.size());
  TrialClock clock(operation, backend.name(), 2 * count + 1);
  BackgroundBuilds builds(backend);
  for (const std::unique_ptr<Variant>& variant : variants) builds.add(problem, *variant);
  if (reference) builds.add(problem, *reference);
  builds.start(threads() - 1);
  for (int i = 0; i < count; ++i) {
    builds.wait_for(i);
    if (!clock.advance()) return {};
  }
  Variant& trusted = reference ? *reference : *variants[0];
  // There are no trials without it, and a second try throws the reason.
  if (!builds.wait_for(reference ? count : 0)) trusted.build(problem, backend);
  const auto expected = rehearsal.sample(trusted, reference ? reference_groups : launcher.group_limit);

  std::vector<double> times(variants.size(), INFINITY);
  for (int i = 0; i < count; ++i) {
    if (builds.wait_for(i)) {
      ++counters.tuning_trials;
      if (rehearsal.agrees(expected, rehearsal.sample(*variants[i], launcher.group_limit))) {
        times[i] = rehearsal.seconds(*variants[i], 1);
      } else {
        note(LogLevel::warning, "{}: the variant {} gives another result, and is passed over.", operation,
             variants[i]->name());
      }
    }
    if (!clock.advance() && i + 1 < count) return {};
  }
  // Rounds interleave the variants, so that a drifting clock treats them alike.
  for (int round = 1; round <= most_rounds && clock.has_time(); ++round) {
    for (std::size_t i = 0; i < variants.size(); ++i) {
      if (times[i] * round > seconds_per_variant) continue;
      const int launches = static_cast<int>(
          std::clamp<double>(seconds_per_round / std::max(times[i], 1e-6), 1, most_launches));
      times[i] = std::min(times[i], rehearsal.seconds(*variants[i], launches));
    }
  }
  return times;
}

}  // namespace

std::optional<std::size_t> run_trials(const Problem& problem, const kernels::Variants& variants,
                                      Launcher& launcher, const char* operation) {
  // A later variant has to beat the noise to displace the heuristic's choice.
  constexpr double required_gain = 0.99;
  try {
    Rehearsal rehearsal(problem, launcher);
    std::vector<double> times = time_variants(problem, variants, rehearsal, launcher, operation);
    if (times.empty()) return std::nullopt;
    times[0] *= required_gain;
    return std::min_element(times.begin(), times.end()) - times.begin();
  } catch (const MemoryError&) {
    return std::nullopt;
  }
}

std::vector<double> time_from_memory(const Problem& problem, const kernels::Variants& variants,
                                     Launcher& launcher) {
  Rehearsal rehearsal(problem, launcher);
  rehearsal.leave_caches();
  std::vector<double> times = time_variants(problem, variants, rehearsal, launcher, "table");
  times.resize(variants.size(), INFINITY);
  return times;
}

}  // namespace raddle::tune
