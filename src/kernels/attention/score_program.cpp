#include "kernels/attention/score_program.h"

#include <algorithm>

#include "core/numbers.h"
#include "kernels/routine.h"

namespace raddle::kernels {
namespace {

Value either(Value a, Value b) {
  if (a && b) return a | b;
  return a ? a : b;
}

}  // namespace

bool ScoreProgram::checks_indices() const {
  return std::any_of(steps.begin(), steps.end(),
                     [](const Step& step) { return step.kind == StepKind::gather; });
}

void ScoreProgram::write_key(KeyWriter& writer) const {
  writer.fields(steps.size(), new_score, keep, scalars.size());
  for (const Step& step : steps) {
    writer.fields(step.kind, step.dtype, step.operand_dtype, step.scalar);
    writer.fields(step.arguments[0], step.arguments[1], step.arguments[2], step.access);
    if (step.op != nullptr) writer.word(step.op->id);
  }
}

ScoreCode::ScoreCode(FusedCode& code, const ScoreProgram& program) : code_(code), program_(program) {
  for (std::size_t slot = 0; slot < program.scalars.size(); ++slot) code.next_argument();
  first_argument_ = code.builder().kernel().scalar_count - static_cast<int>(program.scalars.size());
}

Value ScoreCode::gather(const Step& step, Value given, Value& is_outside) const {
  const DType index_dtype = code_.problem().index_dtype;
  const DType wide = size_of(given.dtype()) == 8 ? int64 : index_dtype;
  const DType wide_unsigned = wide == int64 ? uint64 : uint32;
  Value index = cast(given, wide);
  if (is_signed(given.dtype())) index = select(index < 0, index + scalar(step.scalar + 3, wide), index);
  is_outside = bitcast(index, wide_unsigned) >= scalar(step.scalar + 1, wide_unsigned);
  index = cast(select(is_outside, 0, index), index_dtype);
  return operand_array(code_, step.access)
      .load(scalar(step.scalar, index_dtype) + index * scalar(step.scalar + 2, index_dtype));
}

void ScoreCode::evaluate(Known& known) const {
  std::vector<Value>& values = known.point.values;
  for (std::size_t i = ScoreProgram::input_count; i < program_.steps.size(); ++i) {
    const Step& step = program_.steps[i];
    const bool is_ready = std::all_of(step.arguments.begin(), step.arguments.end(),
                                      [&](int argument) { return argument < 0 || values[argument]; });
    if (values[i] || !is_ready) continue;
    switch (step.kind) {
      case StepKind::scalar: values[i] = scalar(step.scalar, accumulator_of(step.dtype)); break;
      case StepKind::load:
        values[i] = operand_array(code_, step.access).load(scalar(step.scalar, code_.problem().index_dtype));
        break;
      case StepKind::gather: values[i] = gather(step, values[step.arguments[0]], known.faults[i]); break;
      default: values[i] = code_.trace(known.point, step);
    }
    values[i] = cast(values[i], accumulator_of(step.dtype));
    for (const int argument : step.arguments) {
      if (argument >= 0) known.faults[i] = either(known.faults[i], known.faults[argument]);
    }
  }
}

ScoreCode::Known ScoreCode::for_queries(Value batch, Value head, Value query, Value position) const {
  Known known;
  if (program_.empty()) return known;
  known.point.values.resize(program_.steps.size());
  known.faults.resize(program_.steps.size());
  known.point.values[ScoreProgram::batch] = cast(batch, int32);
  known.point.values[ScoreProgram::head] = cast(head, int32);
  known.point.values[ScoreProgram::query] = cast(query, int32);
  known.point.values[ScoreProgram::position] = cast(position, int32);
  evaluate(known);
  return known;
}

Value ScoreCode::apply(Known known, Value key, Value score, const Variable& is_bad) const {
  if (program_.empty()) return score;
  std::vector<Value>& values = known.point.values;
  values[ScoreProgram::key] = cast(key, int32);
  values[ScoreProgram::score] = score;
  evaluate(known);

  const Scalar hidden = lowest_of(score.dtype());
  Value is_shown = score != hidden;
  const auto note_faults_of = [&](int step) {
    if (known.faults[step]) is_bad.set(is_bad.get() | (known.faults[step] & is_shown));
  };
  Value result = score;
  if (program_.keep >= 0) {
    note_faults_of(program_.keep);
    is_shown = is_shown & values[program_.keep];
    result = select(values[program_.keep], score, hidden);
  }
  if (program_.new_score < 0) return result;
  note_faults_of(program_.new_score);
  result = cast(values[program_.new_score], score.dtype());
  return program_.keep >= 0 ? select(values[program_.keep], result, hidden) : result;
}

void report_bad_indices(const FusedCode& code, const ScoreProgram& program, const Variable& is_bad) {
  if (program.checks_indices()) report_bad_index(code, reduce_lanes(Op::bit_or, is_bad.get()));
}

}  // namespace raddle::kernels
