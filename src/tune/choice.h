#pragma once

#include <functional>

#include "tune/background_builds.h"
#include "tune/dispatcher.h"

namespace raddle::tune {

struct Choice {
  std::unique_ptr<kernels::Variant> variant;
  bool awaits_budget = false;  ///< It would have been tuned.
};

/// Picks a variant for a classified problem, and builds it. If it `tunes`, the device's shipped table answers
/// first, then a stored result, and then trials. `others`, which may be null, are being built meanwhile.
Choice choose(const kernels::Problem& problem, const Digest& key, bool tunes, kernels::Launcher& launcher,
              const char* operation, BackgroundBuilds* others);

struct Outlook {
  kernels::Variants variants;  ///< The likely choice first.
  std::string basis;
};

/// What `choose` would do, short of trials. `planned` is the name of an earlier choice, or empty.
Outlook outlook_for(kernels::Problem& problem, std::string_view planned, runtime::Backend& backend);

/// All that `choose` will build for some problems, ready to be started.
class BuildsAhead {
 public:
  /// It leaves out those that `dispatcher`, which may be null, has plans for, and any failure.
  BuildsAhead(std::vector<kernels::Problem> problems, runtime::Backend& backend,
              const Dispatcher* dispatcher);

  BackgroundBuilds& builds() { return builds_; }

 private:
  std::vector<kernels::Problem> problems_;
  kernels::Variants variants_;
  BackgroundBuilds builds_;
};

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
