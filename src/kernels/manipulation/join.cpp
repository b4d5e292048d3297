#include "kernels/manipulation/join.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "kernels/manipulation/words.h"

namespace raddle::kernels {
namespace {

constexpr int threads = 128;

/// Enough bytes in flight to cover the latency of memory, unless the loads of so many parts would be slow to
/// compile.
int items_for(int lanes, std::size_t parts) {
  constexpr int most_loaded_lanes = 32;
  return std::clamp(most_loaded_lanes / (lanes * static_cast<int>(parts)), 1, lanes < 4 ? 8 : 2);
}

}  // namespace

Join::Join(std::int64_t rows, std::int64_t width, std::vector<Part> parts)
    : SingleKernelRoutine({.name = "join", .own_bindings = 0, .takes_complex = true}),
      rows_(rows),
      width_(width),
      parts_(std::move(parts)) {}

int Join::lanes_for(const Problem& problem) const {
  const DType dtype = problem.operand_dtypes[0];
  std::int64_t bits = width_ | widest_move(dtype);
  for (std::size_t i = 0; i < parts_.size(); ++i)
    bits |=
        parts_[i].width | parts_[i].pitch | parts_[i].column | problem.bindings[i].offset / size_of(dtype);
  return static_cast<int>(bits & -bits);
}

void Join::write_key(const Problem& problem, const runtime::Capabilities& /*capabilities*/,
                     KeyWriter& key) const {
  key.fields(parts_.size(), lanes_for(problem));
}

ir::Kernel Join::trace(const Problem& problem, const runtime::Capabilities& /*capabilities*/) const {
  const int lanes = lanes_for(problem);
  const int items = items_for(lanes, parts_.size());
  const DType word = word_for(problem.operand_dtypes[0]);
  Builder builder("join", threads);
  FusedCode code(builder, problem);
  lang::Team team(builder, 1, {.size = threads}, problem.index_dtype);
  const Value rows = code.next_argument();
  const Value result_width = code.next_argument();
  const Value group = builder.group_id(problem.index_dtype);

  // A workgroup serves one part, so only its loads need a branch for each.
  std::array<Value, 4> chosen = code.next_arguments<4>();
  Value part = code.index(0);
  for (int i = 1; i < std::ssize(parts_); ++i) {
    const std::array<Value, 4> next = code.next_arguments<4>();
    const Value is_reached = group >= next[0];
    for (std::size_t field = 0; field < next.size(); ++field)
      chosen[field] = select(is_reached, next[field], chosen[field]);
    part = select(is_reached, i, part);
  }
  const Value width = chosen[1];
  const Value first = (group - chosen[0]) * (threads * items * lanes);

  struct Move {
    Value from;
    Value to;
    Value is_real;
    Variable values;
  };
  std::vector<Move> moves;
  team.for_each_unrolled(first, rows * width, lanes, items, [&](const Span& span) {
    const Value row = unsigned_quotient(span.index, width);
    const Value column = span.index - row * width;
    moves.push_back({row * chosen[2] + column, row * result_width + chosen[3] + column, span.active,
                     Variable(splat(builder.constant(0, word), lanes))});
  });
  for (int i = 0; i < std::ssize(parts_); ++i) {
    const Array source = builder.global(i, word);
    builder.when(part == i, [&] {
      for (const Move& move : moves) move.values.set(source.load(move.from, lanes));
    });
  }
  const Array result = builder.global(result_binding(problem), word);
  for (const Move& move : moves)
    builder.when(move.is_real, [&] { result.store(move.to, move.values.get()); });
  return builder.take();
}

std::int64_t Join::prepare_launch(const Problem& problem, Launcher& launcher) const {
  const int lanes = lanes_for(problem);
  launcher.add({rows_, width_});
  std::int64_t groups = 0;
  for (const Part& part : parts_) {
    launcher.add({groups, part.width, part.pitch, part.column});
    groups += ceil_div(rows_ * part.width, std::int64_t{threads} * items_for(lanes, parts_.size()) * lanes);
  }
  return groups;
}

}  // namespace raddle::kernels
