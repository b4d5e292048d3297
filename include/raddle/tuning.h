#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "raddle/tensor.h"

namespace raddle {

/// The seconds that trials, with their compilation, may take from now on, over the whole process. Once they
/// are spent, the heuristics choose, and a new budget lets those choices be tuned after all. A compilation or
/// a launch that has begun is not cut short. Starts from `RADDLE_TUNING_BUDGET`, or else is infinite.
RADDLE_API void set_tuning_budget(double seconds);
/// What is left of it.
RADDLE_API double tuning_budget();

struct TuningProgress {
  std::string operation;
  std::string device;
  int step = 0;  ///< Each variant is compiled, and then timed. The last call has `step == steps`.
  int steps = 0;
  double seconds = 0;  ///< Since the trials for this problem began.
};

using TuningCallback = std::function<void(const TuningProgress& progress)>;

/// The callback runs between trials, on the thread that submits the work, and must not use tensors or
/// devices. It may call `set_tuning_budget(0)` to stop. What it throws is dropped. An empty one removes it.
RADDLE_API void set_tuning_callback(TuningCallback callback);

/// Compiles on background threads the kernels that pending tensors wait for, and runs none of them. The
/// tensors may be evaluated at any time. A kernel that fails is reported when it is to run.
class RADDLE_API Compilation {
 public:
  explicit Compilation(std::span<const Tensor> tensors);
  explicit Compilation(const Tensor& x) : Compilation(std::span(&x, 1)) {}
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  /// Drops the kernels that have not been started, and waits for the others.
  ~Compilation();

  int kernels() const;
  int kernels_done() const;
  bool done() const { return kernels_done() == kernels(); }
  void wait() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace raddle
