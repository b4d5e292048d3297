#include "raddle/softmax.h"

#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "choices.h"
#include "raddle/creation.h"

namespace raddle::python {
namespace {

using Lengths = std::variant<Tensor, std::vector<std::int64_t>>;

Tensor to_tensor(const Lengths& lengths, Device device) {
  const auto* tensor = std::get_if<Tensor>(&lengths);
  return tensor != nullptr ? *tensor : asarray(std::get<std::vector<std::int64_t>>(lengths), device);
}

constexpr Choices<nn::Reduction, 3> reductions{"reduction", {"none", "mean", "sum"}};

}  // namespace

void bind_softmax(nb::module_& module) {
  module.def("softmax", &nn::softmax, "x"_a, "axis"_a = -1, without_gil,
             "`exp(x)`, scaled to sum to 1 along `axis`. A row that is all minus infinity gives NaN.");
  module.def("log_softmax", &nn::log_softmax, "x"_a, "axis"_a = -1, without_gil,
             "The logarithm of `softmax`, without its underflow.");
  module.def("softmin", &nn::softmin, "x"_a, "axis"_a = -1, without_gil, "`softmax(-x)`.");
  module.def(
      "logsumexp",
      [](const Tensor& x, const std::optional<Shape>& axis, bool keepdims) {
        return nn::logsumexp(x, to_axes(axis), {.keepdims = keepdims});
      },
      "x"_a, "axis"_a.none() = -1, nb::kw_only(), "keepdims"_a = false, without_gil,
      "`log(sum(exp(x)))` without overflow, over one axis, several, or with None all of them.");
  module.def(
      "cross_entropy",
      [](const Tensor& logits, const Tensor& target, const OptionalTensor& weight, std::int64_t ignore_index,
         const std::string& reduction, double label_smoothing) {
        return nn::cross_entropy(logits, target,
                                 {.weight = weight.value_or(Tensor()),
                                  .ignore_index = ignore_index,
                                  .reduction = reductions.parse("cross_entropy", reduction),
                                  .label_smoothing = label_smoothing});
      },
      "logits"_a, "target"_a, "weight"_a = nb::none(), nb::kw_only(), "ignore_index"_a = -100,
      "reduction"_a = "mean", "label_smoothing"_a = 0.0, without_gil,
      "The loss of `logits`, which are `[classes]` or `[batch, classes, ...]`.\n\n`target` holds class "
      "indices and lacks that axis, or holds probabilities and has the same shape. `weight` has one entry "
      "for each class. `reduction` is 'none', 'mean' or 'sum'.");
  module.def(
      "ctc_loss",
      [](const Tensor& log_probs, const Tensor& targets, const Lengths& input_lengths,
         const Lengths& target_lengths, std::int64_t blank, const std::string& reduction,
         bool zero_infinity) {
        return nn::ctc_loss(log_probs, targets, to_tensor(input_lengths, log_probs.device()),
                            to_tensor(target_lengths, log_probs.device()),
                            {.blank = blank,
                             .reduction = reductions.parse("ctc_loss", reduction),
                             .zero_infinity = zero_infinity});
      },
      "log_probs"_a, "targets"_a, "input_lengths"_a, "target_lengths"_a, "blank"_a = 0,
      "reduction"_a = "mean", "zero_infinity"_a = false, without_gil,
      "The connectionist temporal classification loss of `[time, batch, classes]` or `[time, "
      "classes]`.\n\n`targets` is `[batch, longest]`, or all the samples' labels in one row. 'mean' first "
      "divides each loss by its target's length. A target that its input cannot spell has an infinite loss, "
      "or with `zero_infinity` 0.");
}

}  // namespace raddle::python
