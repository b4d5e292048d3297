#pragma once

#include <cstdint>

#include "raddle/reduction.h"
#include "raddle/tensor.h"

namespace raddle::nn {

/// A row that is all minus infinity gives NaN.
RADDLE_API Tensor softmax(const Tensor& x, int axis = -1);
RADDLE_API Tensor log_softmax(const Tensor& x, int axis = -1);
/// `softmax(-x)`.
RADDLE_API Tensor softmin(const Tensor& x, int axis = -1);
/// `log(sum(exp(x)))` without overflow. An empty row, or one that is all minus infinity, gives minus
/// infinity.
RADDLE_API Tensor logsumexp(const Tensor& x, const Axes& axes = -1, ReduceOptions options = {});

/// What becomes of the samples' losses.
enum class Reduction : std::uint8_t { none, mean, sum };

struct CrossEntropyOptions {
  Tensor weight = {};  ///< One for each class. With indices, the mean is weighted by them too.
  std::int64_t ignore_index =
      -100;  ///< A sample with this target has no loss, and does not count in the mean.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;  ///< The share of each target that is spread evenly over the classes.
};

/// The loss of `logits`, which are `[classes]` or `[batch, classes, ...]`. `target` holds class indices and
/// lacks that axis, or holds probabilities and has the same shape. An index out of range throws IndexError
/// when the result is read.
RADDLE_API Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                                const CrossEntropyOptions& options = {});

struct CtcLossOptions {
  std::int64_t blank = 0;
  Reduction reduction = Reduction::mean;  ///< The mean first divides each loss by its target's length.
  bool zero_infinity = false;             ///< A target that its input cannot spell has the loss 0.
};

/// The connectionist temporal classification loss of `log_probs`, which are `[time, batch, classes]` or, for
/// one sample, `[time, classes]`. `targets` is `[batch, longest]`, or all the samples' labels in one row. A
/// label or a length out of range throws IndexError when the result is read.
RADDLE_API Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                           const Tensor& target_lengths, CtcLossOptions options = {});

}  // namespace raddle::nn
