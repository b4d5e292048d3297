#pragma once

#include <functional>

#include "kernels/variant.h"

namespace raddle::tune {

/// Picks a variant for a classified problem, and builds it. If it `tunes`, the device's shipped table answers
/// first, then a stored result, and then trials.
std::unique_ptr<kernels::Variant> choose(const kernels::Problem& problem, const Digest& key, bool tunes,
                                         kernels::Launcher& launcher);

/// Compiles side by side all that `choose` will build for these problems, which it classifies.
void build_ahead(std::span<kernels::Problem> problems, runtime::Backend& backend);

/// The first of them that the device takes, built.
std::unique_ptr<kernels::Variant> first_that_builds(const kernels::Problem& problem,
                                                    kernels::Variants variants, runtime::Backend& backend);

std::vector<std::string> names_of(const kernels::Variants& variants);

/// Gives the variant to launch. `is_tuned` says whether the library would tune the problem.
using Chooser = std::function<std::unique_ptr<kernels::Variant>(
    const kernels::Problem& problem, kernels::Variants variants, bool is_tuned, kernels::Launcher& launcher)>;

/// While one lives, this thread's choices are made by its function. That is how tables are made and checked.
class ChooserScope {
 public:
  explicit ChooserScope(Chooser chooser);
  ChooserScope(const ChooserScope&) = delete;
  ChooserScope& operator=(const ChooserScope&) = delete;
  ~ChooserScope();

 private:
  Chooser chooser_;
  const Chooser* outer_;
};

}  // namespace raddle::tune
