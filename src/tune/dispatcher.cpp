#include "tune/dispatcher.h"

#include <algorithm>
#include <mutex>

#include "core/format.h"
#include "core/layout.h"
#include "kernels/routine.h"
#include "raddle/error.h"
#include "raddle/settings.h"
#include "runtime/disk_cache.h"
#include "tune/trials.h"

namespace raddle::tune {
namespace {

using kernels::Problem;
using kernels::Variant;
using kernels::Variants;

/// Below this, a kernel's time is its launch, whatever the variant.
bool is_worth_tuning(const Problem& problem) {
  constexpr std::int64_t least_work = std::int64_t{1} << 20;
  if (problem.routine) return problem.routine->traits().work >= least_work;
  const std::int64_t depth = problem.skeleton == kernels::Skeleton::row ? 1 : 64;
  return element_count(problem.extents) >= least_work / depth;
}

/// The winners' names, shared by the streams of this process and, through the disk, with later ones.
class Results {
 public:
  std::optional<std::string> find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    const auto known = names_.find(key);
    return known != names_.end() ? known->second : runtime::read_cache_entry(key);
  }

  void keep(const Digest& key, const std::string& name) {
    const std::lock_guard lock(mutex_);
    names_[key] = name;
    runtime::write_cache_entry(key, name);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<Digest, std::string, DigestHash> names_;
};

/// Covers the candidates too, so that a result never outlives the choice that it was made from.
Digest result_key(const Digest& problem_key, const Variants& variants, const runtime::Backend& backend) {
  const DeviceInfo info = backend.info();
  std::string description = text("tuning\n{}\n{}\n{}\n{}\n{}", version(), info.description, info.compiler,
                                 info.compute_units, to_hex(problem_key));
  for (const std::unique_ptr<Variant>& variant : variants) description += text("\n{}", variant->name());
  return digest_of(description);
}

std::unique_ptr<Variant> choose(const Problem& problem, const Digest& key, bool tunes,
                                kernels::Launcher& launcher) {
  // Never destroyed: another thread may still be working at exit.
  static auto* results = new Results;
  runtime::Backend& backend = launcher.backend();
  Variants variants = kernels::variants_for(problem, backend.capabilities());
  auto chosen = variants.begin();
  if (tunes && variants.size() > 1 && !backend.capabilities().simulated && is_worth_tuning(problem)) {
    const Digest stored_key = result_key(key, variants, backend);
    const std::optional<std::string> name = results->find(stored_key);
    chosen =
        std::find_if(variants.begin(), variants.end(), [&](const auto& at) { return at->name() == name; });
    if (chosen == variants.end()) {
      const std::optional<std::size_t> fastest = run_trials(problem, variants, launcher);
      if (fastest) results->keep(stored_key, variants[*fastest]->name());
      chosen = variants.begin() + static_cast<std::ptrdiff_t>(fastest.value_or(0));
    }
  }
  std::rotate(variants.begin(), chosen, chosen + 1);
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

}  // namespace

void Dispatcher::run(Problem& problem) {
  const Digest key = kernels::classify(problem, launcher_.backend().capabilities(), key_words_);
  const bool tunes = autotune_enabled();
  std::unique_ptr<Variant>& plan = plans_[tunes ? 1 : 0][key];
  if (!plan) plan = choose(problem, key, tunes, launcher_);
  plan->launch(problem, launcher_);
}

}  // namespace raddle::tune
