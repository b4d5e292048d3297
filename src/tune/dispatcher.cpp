#include "tune/dispatcher.h"

#include "kernels/outside_library.h"
#include "raddle/settings.h"
#include "tune/choice.h"

namespace raddle::tune {

using kernels::Problem;
using kernels::Variant;

const Variant& Dispatcher::run(Problem& problem) {
  const Digest key = kernels::classify(problem, launcher_.backend().capabilities(), key_words_);
  const bool tunes = autotune_enabled();
  std::unique_ptr<Variant>& plan = plans_[tunes ? 1 : 0][{key.low, key.high + kernels::enlistments()}];
  if (!plan) plan = choose(problem, key, tunes, launcher_);
  plan->launch(problem, launcher_);
  return *plan;
}

}  // namespace raddle::tune
