#include "tune/dispatcher.h"

#include "kernels/outside_library.h"
#include "raddle/settings.h"
#include "tune/budget.h"
#include "tune/choice.h"

namespace raddle::tune {

using kernels::Problem;
using kernels::Variant;

bool Dispatcher::Plan::is_current() const {
  return variant && enlistments == kernels::enlistments() &&
         (spent_budget == 0 || spent_budget == budget_epoch());
}

const Variant& Dispatcher::choose(Problem& problem, const char* operation, LookAhead look_ahead) {
  const Digest key = kernels::classify(problem, launcher_.backend().capabilities(), key_words_);
  const bool tunes = autotune_enabled();
  Plan& plan = plans_[tunes ? 1 : 0][key];
  if (plan.is_current()) return *plan.variant;

  const std::uint64_t enlistments = kernels::enlistments();
  const std::uint64_t epoch = budget_epoch();
  Choice choice = tune::choose(problem, key, tunes, launcher_, operation, look_ahead());
  if (plan.variant && plan.variant->name() != choice.variant->name())
    replaced_.push_back(std::move(plan.variant));
  if (!plan.variant) plan.variant = std::move(choice.variant);
  plan.enlistments = enlistments;
  plan.spent_budget = choice.awaits_budget ? epoch : 0;
  return *plan.variant;
}

const Variant* Dispatcher::find(const Digest& key) const {
  const auto& plans = plans_[autotune_enabled() ? 1 : 0];
  const auto found = plans.find(key);
  return found != plans.end() && found->second.is_current() ? found->second.variant.get() : nullptr;
}

}  // namespace raddle::tune
