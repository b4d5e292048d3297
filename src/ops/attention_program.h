#pragma once

#include <optional>
#include <vector>

#include "kernels/attention/attention_geometry.h"
#include "kernels/attention/score_program.h"
#include "raddle/attention.h"

namespace raddle::ops {

/// The options that change or hide single scores, as a program.
struct RecordedScores {
  kernels::ScoreProgram program;
  /// What its loads and gathers read, each as one axis. Their `access` counts in these.
  std::vector<Tensor> captured;
  std::optional<std::int64_t> checked_extent;

  /// Joins the captured tensors of each dtype, for a device that has few bindings.
  void pack();
};

/// `keep` is a bool mask of the scores' shape, or undefined.
RecordedScores record_scores(const nn::AttentionOptions& options, const Tensor& keep, DType dtype,
                             Device device);

/// Throws TypeError unless a mask function has given bool.
void require_bool_result(const Tensor& result);

}  // namespace raddle::ops
