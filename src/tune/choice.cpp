#include "tune/choice.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_set>

#include "core/format.h"
#include "core/layout.h"
#include "kernels/outside_library.h"
#include "kernels/routine.h"
#include "raddle/error.h"
#include "raddle/settings.h"
#include "runtime/disk_cache.h"
#include "tune/parallel_build.h"
#include "tune/table.h"
#include "tune/trials.h"

namespace raddle::tune {
namespace {

using kernels::Problem;
using kernels::Variant;
using kernels::Variants;

constinit thread_local const Chooser* current_chooser = nullptr;

/// Below this, a kernel's time is its launch, whatever the variant.
bool is_worth_tuning(const Problem& problem) {
  constexpr std::int64_t least_work = std::int64_t{1} << 20;
  if (problem.routine) return problem.routine->traits().work >= least_work;
  const std::int64_t depth = problem.skeleton == kernels::Skeleton::row ? 1 : 64;
  return element_count(problem.extents) >= least_work / depth;
}

/// The winners' names, shared by the streams of this process and, through the disk, with later ones. They
/// belong to a cache folder, so that a program can set aside results that it made on a busy device.
class Results {
 public:
  std::optional<std::string> find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto known = names_.find({cache_dir(), key.low, key.high});
    return known != names_.end() ? known->second : runtime::read_cache_entry(key);
  }

  void keep(const Digest& key, const std::string& name) {
    const std::lock_guard lock(mutex_);
    names_[{cache_dir(), key.low, key.high}] = name;
    runtime::write_cache_entry(key, name);
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, std::string> names_;
};

/// Covers the candidates too, so that a result never outlives the choice that it was made from.
Digest result_key(const Digest& problem_key, const std::vector<std::string>& names, const DeviceInfo& info) {
  std::string description = text("tuning\n{}\n{}\n{}\n{}\n{}", version(), info.description, info.compiler,
                                 info.compute_units, to_hex(problem_key));
  for (const std::string& name : names) description += text("\n{}", name);
  return digest_of(description);
}

/// A problem's variants, and what is known of them.
class Candidates {
 public:
  Candidates(const Problem& problem, const Digest& key, bool tunes, const runtime::Backend& backend)
      : variants(kernels::variants_for(problem, backend.capabilities())),
        is_tuned(tunes && !backend.capabilities().simulated && is_worth_tuning(problem)) {
    const bool has_offer = is_tuned && add_offer(problem, backend);
    is_tuned &= variants.size() > 1;
    if (!is_tuned) return;
    const DeviceInfo info = backend.info();
    const std::vector<std::string> names = names_of(variants);
    // A table knows only Raddle's own variants.
    const Table* table = has_offer ? nullptr : Table::shipped_for(info);
    best =
        table != nullptr ? table->choose(signature_of(problem, backend.capabilities()), names) : std::nullopt;
    if (best) return;
    stored_key_ = result_key(key, names, info);
    const auto stored = std::find(names.begin(), names.end(), results().find(stored_key_));
    if (stored != names.end()) best = stored - names.begin();
  }

  void settle_by_trials(const Problem& problem, kernels::Launcher& launcher) {
    best = run_trials(problem, variants, launcher);
    if (best) results().keep(stored_key_, variants[*best]->name());
  }

  Variants variants;
  bool is_tuned;
  std::optional<std::size_t> best = 0;  ///< Empty if it takes trials to tell.

 private:
  bool add_offer(const Problem& problem, const runtime::Backend& backend) {
    const kernels::OutsideLibrary* library = kernels::enlisted_for(backend.runtime_name());
    std::unique_ptr<Variant> offer = library != nullptr ? library->offer(problem) : nullptr;
    if (!offer) return false;
    variants.push_back(std::move(offer));
    return true;
  }

  static Results& results() {
    // Never destroyed: another thread may still be working at exit.
    static auto* instance = new Results;
    return *instance;
  }

  Digest stored_key_;
};

}  // namespace

std::unique_ptr<Variant> choose(const Problem& problem, const Digest& key, bool tunes,
                                kernels::Launcher& launcher) {
  Candidates candidates(problem, key, tunes, launcher.backend());
  Variants& variants = candidates.variants;
  if (current_chooser != nullptr)
    return (*current_chooser)(problem, std::move(variants), candidates.is_tuned, launcher);
  if (!candidates.best) candidates.settle_by_trials(problem, launcher);
  const auto best = variants.begin() + static_cast<std::ptrdiff_t>(candidates.best.value_or(0));
  std::rotate(variants.begin(), best, best + 1);
  return first_that_builds(problem, std::move(variants), launcher.backend());
}

void build_ahead(std::span<Problem> problems, runtime::Backend& backend) {
  if (current_chooser != nullptr) return;
  std::vector<std::uint64_t> words;
  std::unordered_set<Digest, DigestHash> seen;
  Variants kept;
  std::vector<Build> builds;
  for (Problem& problem : problems) {
    const Digest key = kernels::classify(problem, backend.capabilities(), words);
    if (!seen.insert(key).second) continue;
    const auto add = [&](std::unique_ptr<Variant> variant) {
      if (variant) builds.push_back({&problem, kept.emplace_back(std::move(variant)).get()});
    };
    Candidates candidates(problem, key, autotune_enabled(), backend);
    if (candidates.best) {
      add(std::move(candidates.variants[*candidates.best]));
      continue;
    }
    for (std::unique_ptr<Variant>& variant : candidates.variants) add(std::move(variant));
    add(kernels::reference_for(problem, backend.capabilities()));
  }
  build_all(builds, backend);
}

std::unique_ptr<Variant> first_that_builds(const Problem& problem, Variants variants,
                                           runtime::Backend& backend) {
  for (std::size_t i = 0;; ++i) {
    try {
      variants[i]->build(problem, backend);
      return std::move(variants[i]);
    } catch (const DeviceError&) {
      // A device may refuse one tiling, say for its registers, and take the next.
      if (i + 1 == variants.size()) throw;
    }
  }
}

std::vector<std::string> names_of(const Variants& variants) {
  std::vector<std::string> names;
  names.reserve(variants.size());
  for (const std::unique_ptr<Variant>& variant : variants) names.push_back(variant->name());
  return names;
}

ChooserScope::ChooserScope(Chooser chooser)
    : chooser_(std::move(chooser)), outer_(std::exchange(current_chooser, &chooser_)) {}

ChooserScope::~ChooserScope() { current_chooser = outer_; }

}  // namespace raddle::tune
