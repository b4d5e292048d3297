#include <array>

#include "kernels/softmax/ctc_loss.h"
#include "ops/layer_arguments.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/softmax.h"

namespace raddle::nn {
namespace {

Tensor as_integers(const char* name, const Tensor& x) {
  if (!is_integer(x.dtype())) fail<TypeError>("ctc_loss: {} must be integers, not {}.", name, x.dtype());
  return contiguous(x);
}

Tensor as_lengths(const char* name, const Tensor& lengths, const Tensor& log_probs) {
  if (lengths.size() != log_probs.shape(1) || lengths.ndim() > 1)
    ops::require_parameter(name, lengths, {log_probs.shape(1)}, log_probs);
  return reshape(as_integers(name, lengths), {lengths.size()});
}

/// A routine's operands need memory, even those that it never reads.
Tensor with_memory(const Tensor& x) {
  return x.size() > 0 ? x : fusion::allocate({1}, x.dtype(), x.device());
}

}  // namespace

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, CtcLossOptions options) {
  const ops::OperationScope scope("ctc_loss");
  if (!is_floating(log_probs.dtype()))
    fail<TypeError>("ctc_loss: log_probs needs a float dtype, not {}.", log_probs.dtype());
  if (log_probs.ndim() != 2 && log_probs.ndim() != 3) {
    fail<ValueError>("ctc_loss: log_probs must be [time, batch, classes] or [time, classes], not {}.",
                     log_probs.shape());
  }
  const Tensor scores = log_probs.ndim() == 2 ? expand_dims(log_probs, 1) : log_probs;
  const std::int64_t batch = scores.shape(1);
  if (targets.ndim() != 1 && (targets.ndim() != 2 || targets.shape(0) != batch)) {
    fail<ValueError>("ctc_loss: log_probs {} need targets of shape [{}, longest], or in one row, not {}.",
                     log_probs.shape(), batch, targets.shape());
  }
  if (options.blank < 0 || options.blank >= scores.shape(2))
    fail<ValueError>("ctc_loss: blank, {}, is not a class of {}.", options.blank, log_probs.shape());
  const kernels::CtcGeometry geometry{
      .time = scores.shape(0),
      .batch = batch,
      .classes = scores.shape(2),
      .strides = {scores.strides()[0], scores.strides()[1], scores.strides()[2]},
      .labels = targets.shape(-1),
      .is_packed = targets.ndim() == 1,
      .blank = options.blank};
  if (geometry.longest_target() > kernels::longest_ctc_target) {
    fail<ValueError>("ctc_loss: log_probs {} and targets {} allow targets above {} labels. Split the inputs.",
                     log_probs.shape(), targets.shape(), kernels::longest_ctc_target);
  }
  const std::array operands = {with_memory(scores), with_memory(as_integers("targets", targets)),
                               as_lengths("input_lengths", input_lengths, scores),
                               as_lengths("target_lengths", target_lengths, scores)};

  const DType wide = accumulator_of(scores.dtype());
  Tensor losses = fusion::run(kernels::ctc_loss_routine(geometry), operands, {batch}, wide, scores.device());
  if (options.zero_infinity) losses = where(losses == highest_of(wide), 0, losses);
  if (options.reduction == Reduction::mean) losses = mean(losses / maximum(operands[3], 1));
  if (options.reduction == Reduction::sum) losses = sum(losses);
  return astype(log_probs.ndim() == 2 ? squeeze(losses) : losses, scores.dtype());
}

}  // namespace raddle::nn
