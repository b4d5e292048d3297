#include "tune/choice.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_set>

#include "core/format.h"
#include "core/layout.h"
#include "core/log.h"
#include "core/trace_span.h"
#include "kernels/outside_library.h"
#include "kernels/routine.h"
#include "raddle/error.h"
#include "raddle/settings.h"
#include "raddle/tuning.h"
#include "runtime/stored_entries.h"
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
  std::optional<std::string> find(const runtime::EntrySlot& slot) {
    const std::lock_guard lock(mutex_);
    const auto known = names_.find({cache_dir(), slot.disk_key().low, slot.disk_key().high});
    return known != names_.end() ? known->second : slot.find();
  }

  void keep(const runtime::EntrySlot& slot, const std::string& name) {
    const std::lock_guard lock(mutex_);
    names_[{cache_dir(), slot.disk_key().low, slot.disk_key().high}] = name;
    slot.keep(name);
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, std::string> names_;
};

/// Covers the candidates too, so that a result never outlives the choice that it was made from.
runtime::EntrySlot result_slot(const Problem& problem, const Digest& key,
                               const std::vector<std::string>& names, const runtime::Backend& backend) {
  const DeviceInfo info = backend.info();
  const Digest own_key = problem.routine ? problem.routine->tune_key().value_or(key) : key;
  std::string subject = text("{}\n{}", version(), to_hex(own_key));
  for (const std::string& name : names) subject += text("\n{}", name);
  const std::string target =
      text("{} {}, {} units", backend.runtime_name(), info.description, info.compute_units);
  return {runtime::EntryKind::tuning_result, {target, info.compiler}, subject};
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
    const std::vector<std::string> names = names_of(variants);
    // A table knows only Raddle's own variants.
    const Table* table = has_offer ? nullptr : Table::shipped_for(backend.info());
    best =
        table != nullptr ? table->choose(signature_of(problem, backend.capabilities()), names) : std::nullopt;
    basis = "from the device's tuned table";
    if (best) return;
    slot_ = result_slot(problem, key, names, backend);
    const auto stored = std::find(names.begin(), names.end(), results().find(*slot_));
    basis = stored != names.end() ? "tuned earlier" : "the heuristic's choice, with no compiler for trials";
    if (stored != names.end()) best = stored - names.begin();
    if (!best && !backend.can_compile()) best = 0;
  }

  void settle_by_trials(const Problem& problem, kernels::Launcher& launcher, const char* operation) {
    TraceSpan span("tune", operation);
    best = run_trials(problem, variants, launcher, operation);
    if (!best) return;
    const std::string name = variants[*best]->name();
    results().keep(*slot_, name);
    span.add("winner", name);
    note(LogLevel::info, "tuned {} over {} on {}: {} is the fastest of {}.", operation, problem.extents,
         launcher.backend().name(), name, variants.size());
  }

  void move_to_front(std::size_t index) {
    const auto chosen = variants.begin() + static_cast<std::ptrdiff_t>(index);
    std::rotate(variants.begin(), chosen, chosen + 1);
  }

  Variants variants;
  bool is_tuned;
  std::optional<std::size_t> best = 0;  ///< Empty if it takes trials to tell.
  const char* basis = "the heuristic's choice";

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

  std::optional<runtime::EntrySlot> slot_;
};

}  // namespace

Choice choose(const Problem& problem, const Digest& key, bool tunes, kernels::Launcher& launcher,
              const char* operation, BackgroundBuilds* others) {
  runtime::Backend& backend = launcher.backend();
  Candidates candidates(problem, key, tunes, backend);
  if (current_chooser != nullptr)
    return {(*current_chooser)(problem, std::move(candidates.variants), candidates.is_tuned, launcher)};
  if (!candidates.best && tuning_budget() > 0) {
    // Compilers would take the cores that are being timed.
    if (others != nullptr && (!backend.capabilities().is_gpu() || backend.capabilities().software))
      others->finish();
    candidates.settle_by_trials(problem, launcher, operation);
  }
  candidates.move_to_front(candidates.best.value_or(0));
  return {first_that_builds(problem, std::move(candidates.variants), backend),
          !candidates.best && tuning_budget() == 0};
}

Outlook outlook_for(Problem& problem, std::string_view planned, runtime::Backend& backend) {
  std::vector<std::uint64_t> words;
  // Looking is no use of a stored result.
  const runtime::EntryCollector not_used;
  Candidates candidates(problem, kernels::classify(problem, backend.capabilities(), words),
                        autotune_enabled(), backend);
  const std::vector<std::string> names = names_of(candidates.variants);
  const std::size_t known = std::find(names.begin(), names.end(), planned) - names.begin();
  std::string basis = names.size() == 1 ? "the only one" : candidates.basis;
  if (!candidates.best) {
    basis = tuning_budget() > 0 && known == names.size()
                ? text("the heuristic's choice, until trials of all {} decide at its first run", names.size())
                : "the heuristic's choice, with no time or memory for trials";
  }
  candidates.move_to_front(known < names.size() ? known : candidates.best.value_or(0));
  return {std::move(candidates.variants), basis};
}

BuildsAhead::BuildsAhead(std::vector<Problem> problems, runtime::Backend& backend,
                         const Dispatcher* dispatcher)
    : problems_(std::move(problems)), builds_(backend) {
  if (current_chooser != nullptr) return;
  const runtime::EntryCollector not_used_yet;
  std::vector<std::uint64_t> words;
  std::unordered_set<Digest, DigestHash> seen;
  for (Problem& problem : problems_) {
    const auto add = [&](std::unique_ptr<Variant> variant) {
      if (variant) builds_.add(problem, *variants_.emplace_back(std::move(variant)));
    };
    try {
      const Digest key = kernels::classify(problem, backend.capabilities(), words);
      if (!seen.insert(key).second || (dispatcher != nullptr && dispatcher->find(key) != nullptr)) continue;
      Candidates candidates(problem, key, autotune_enabled(), backend);
      // A flush must not spend more than a budget on trials, while a caller who compiles ahead has the time.
      if (candidates.best ||
          (dispatcher != nullptr ? std::isfinite(tuning_budget()) : tuning_budget() == 0)) {
        add(std::move(candidates.variants[candidates.best.value_or(0)]));
        continue;
      }
      for (std::unique_ptr<Variant>& variant : candidates.variants) add(std::move(variant));
      add(kernels::reference_for(problem, backend.capabilities()));
    } catch (const Error&) {
      // The problem's own run reports it.
    }
  }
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
