#include "ops/attention_program.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "ops/pointwise.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"

namespace raddle::ops {
namespace {

using fusion::Kind;
using fusion::Node;
using fusion::TensorAccess;
using kernels::ScoreProgram;
using kernels::Step;
using kernels::StepKind;

using Placeholders = std::array<Tensor, ScoreProgram::input_count>;

/// Turns the nodes that were made from placeholders into steps.
class Recorder {
 public:
  Recorder(const Placeholders& inputs, RecordedScores& result) : result_(result) {
    for (const Tensor& input : inputs) {
      known_.emplace_back(&TensorAccess::node(input),
                          add({.kind = StepKind::anchor, .dtype = input.dtype()}));
    }
  }

  int record(const Tensor& x) {
    if (x.size() != 1) {
      fail<ValueError>("{}: a score or mask function must give one element, not shape {}.",
                       OperationScope::name(), x.shape());
    }
    return step_of(TensorAccess::node(x), fusion::offset_of(x));
  }

 private:
  std::int16_t add(const Step& step) {
    constexpr std::size_t most_steps = 256;
    std::vector<Step>& steps = result_.program.steps;
    if (steps.size() == most_steps) {
      fail<ValueError>("{}: the score and mask functions can have at most {} operations and numbers.",
                       OperationScope::name(), most_steps);
    }
    if (is_complex(step.dtype))
      fail<TypeError>("{}: a score or mask function cannot use {}.", OperationScope::name(), step.dtype);
    steps.push_back(step);
    return static_cast<std::int16_t>(steps.size() - 1);
  }

  std::int16_t add_scalars(std::initializer_list<std::int64_t> values) {
    std::vector<std::int64_t>& scalars = result_.program.scalars;
    scalars.insert(scalars.end(), values);
    return static_cast<std::int16_t>(scalars.size() - values.size());
  }

  std::int16_t capture(Node& node, std::int64_t offset, std::int64_t extent, std::int64_t stride) {
    std::vector<Tensor>& captured = result_.captured;
    const auto found = std::find_if(captured.begin(), captured.end(), [&](const Tensor& x) {
      return &TensorAccess::node(x) == &node && fusion::offset_of(x) == offset && x.shape(0) == extent &&
             x.strides()[0] == stride;
    });
    const auto index = static_cast<std::int16_t>(found - captured.begin());
    if (found == captured.end()) captured.push_back(TensorAccess::make(node, {extent}, {stride}, offset));
    return index;
  }

  std::int16_t step_of(Node& node, std::int64_t offset) {
    if (!node.is_symbolic)
      return add({.dtype = node.dtype, .access = capture(node, offset, 1, 1), .scalar = add_scalars({0})});
    for (const auto& [known, step] : known_) {
      if (known == &node) return step;
    }
    if (node.kind == Kind::data) {
      fail<ValueError>("{}: a score or mask function uses an argument that it has kept from another call.",
                       OperationScope::name());
    }
    Step step{.kind = node.kind == Kind::cast ? StepKind::cast : StepKind::apply,
              .dtype = node.dtype,
              .operand_dtype = node.operand_dtype,
              .op = node.op};
    for (int i = 0; i < (node.kind == Kind::gather ? 1 : node.inputs.size()); ++i) {
      const fusion::Input& input = node.inputs[i];
      step.arguments[i] = input.node
                              ? step_of(*input.node, input.layout.offset)
                              : add({.kind = StepKind::scalar,
                                     .dtype = node.operand_dtype,
                                     .scalar = add_scalars({static_cast<std::int64_t>(input.scalar)})});
    }
    if (node.kind == Kind::gather) {
      const auto& axis = std::get<fusion::GatherAxis>(node.geometry);
      step.kind = StepKind::gather;
      step.access = capture(*node.inputs[1].node, node.inputs[1].layout.offset, axis.extent, axis.stride);
      step.scalar = add_scalars({0, axis.extent, axis.stride, axis.wraps ? axis.extent : 0});
      result_.checked_extent = result_.checked_extent.value_or(axis.extent);
    }
    return known_.emplace_back(&node, add(step)).second;
  }

  RecordedScores& result_;
  std::vector<std::pair<const Node*, std::int16_t>> known_;
};

Tensor soft_capped(const Tensor& score, double cap, DType dtype) {
  // Its error is a few roundings of the cap, even near 0, which only 16 bits cannot tell.
  static constexpr ElementwiseOp rough("rough_soft_cap", [](Value x, Value factor, Value limit) {
    return ir::fma(ir::apply(ir::Op::reciprocal, {ir::exp2(x * factor) + 1}), limit * -2, limit);
  });
  if (size_of(dtype) > 2) return tanh(score * (1 / cap)) * cap;
  return pointwise(rough, Domain::floats, {score, 2 * std::numbers::log2e / cap, cap});
}

Tensor entry_of(const Tensor& mask, const Placeholders& at) {
  const Reach reach = reach_of(mask.shape(), mask.strides());
  const DType dtype = fusion::integers_for(-reach.count(), reach.count());
  const std::array indices = {ScoreProgram::batch, ScoreProgram::head, ScoreProgram::query,
                              ScoreProgram::key};
  Tensor place = astype(at[ScoreProgram::batch], dtype) * 0 - reach.first;
  for (int axis = 0; axis < 4; ++axis) {
    if (mask.shape(axis) > 1 && mask.strides()[axis] != 0)
      place = place + astype(at[indices[axis]], dtype) * mask.strides()[axis];
  }
  return fusion::gather(fusion::view(mask, {}, {}, fusion::offset_of(mask) + reach.first), place,
                        {reach.count(), 1, false});
}

}  // namespace

void require_bool_result(const Tensor& result) {
  if (TensorAccess::node(result).dtype == bool_) return;
  fail<TypeError>("{}: a mask function must give bool, not {}.", OperationScope::name(), result.dtype());
}

RecordedScores record_scores(const nn::AttentionOptions& options, const Tensor& keep, DType dtype,
                             Device device) {
  RecordedScores result;
  if (!options.soft_cap && !options.score_function && !options.mask_function && options.dilation == 1 &&
      !keep.defined()) {
    return result;
  }
  Placeholders at;
  for (std::size_t i = 0; i < at.size(); ++i)
    at[i] = fusion::placeholder(i == ScoreProgram::score ? accumulator_of(dtype) : int32, device);
  const auto& [given, batch, head, query, position, key] = at;

  Tensor score = options.soft_cap ? soft_capped(given, *options.soft_cap, dtype) : given;
  if (options.score_function) score = options.score_function(score, batch, head, query, key);
  Tensor kept;
  const auto require = [&kept](const Tensor& condition) {
    kept = kept.defined() ? kept & condition : condition;
  };
  if (options.dilation > 1) {
    const std::int64_t period =
        std::min<std::int64_t>(options.dilation, std::numeric_limits<std::int32_t>::max());
    require(position % period == key % period);
  }
  if (keep.defined()) require(entry_of(keep, at));
  if (options.mask_function) {
    const Tensor own = options.mask_function(batch, head, query, key);
    require_bool_result(own);
    require(own);
  }

  Recorder recorder(at, result);
  if (kept.defined()) result.program.keep = recorder.record(kept);
  if (options.soft_cap || options.score_function) result.program.new_score = recorder.record(score);
  return result;
}

void RecordedScores::pack() {
  std::vector<std::vector<Tensor>> groups;
  std::vector<std::pair<std::int16_t, std::int64_t>> places;
  for (const Tensor& x : captured) {
    auto group = std::find_if(groups.begin(), groups.end(),
                              [&](const auto& at) { return at[0].dtype() == x.dtype(); });
    if (group == groups.end()) group = groups.emplace(group);
    std::int64_t offset = 0;
    for (const Tensor& earlier : *group) offset += earlier.size();
    places.emplace_back(static_cast<std::int16_t>(group - groups.begin()), offset);
    group->push_back(x);
  }
  for (Step& step : program.steps) {
    if (step.access < 0) continue;
    std::tie(step.access, program.scalars[step.scalar]) = places[step.access];
    if (step.kind == StepKind::gather) program.scalars[step.scalar + 2] = 1;
  }
  captured.clear();
  for (const std::vector<Tensor>& group : groups) captured.push_back(contiguous(concat(group)));
}

}  // namespace raddle::ops
