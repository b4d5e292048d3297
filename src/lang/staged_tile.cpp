#include "lang/staged_tile.h"

namespace raddle::lang {

StagedTile::StagedTile(Array global, int lines, int width, int stages)
    : global_(global),
      shared_(global.builder().shared(global.dtype(), bytes(lines, width, stages) / 2, 1)),
      lines_(lines),
      width_(width) {}

Value StagedTile::position(Term stage, Term line, Term column) const {
  Builder& builder = global_.builder();
  const auto value = [&](Term term) { return builder.coerce(term, {int32}); };
  return (value(stage) * lines_ + value(line)) * (width_ + padding) + value(column);
}

void StagedTile::fill(Term stage, FunctionRef<Line(Value)> locate, Term columns, Value step) const {
  Builder& builder = global_.builder();
  const int threads = builder.kernel().threads;
  const int piece = step ? 1 : 8;
  const int per_line = width_ / piece;
  const int pieces = lines_ * per_line;
  const Value thread = builder.thread_id();

  // Where the threads cover whole lines, a thread keeps its column, and most of its arithmetic is shared.
  const auto copy_piece = [&](Value pass, std::vector<std::pair<Value, Value>>& loaded) {
    const Value at = thread + pass * threads;
    const bool whole_lines = threads % per_line == 0;
    const Value line = whole_lines ? thread / per_line + pass * (threads / per_line) : at / per_line;
    const Value column = (whole_lines ? thread : at) % per_line * piece;
    const Line source = locate(line);
    const Value offset = cast(column, source.index.dtype());
    const Value real = source.real & (offset < columns);
    if (!step)
      return copy_async(shared_, position(stage, line, column), global_, source.index + offset, real);
    const Value element = global_.load(select(real, source.index + offset * step, 0));
    loaded.emplace_back(position(stage, line, column), select(real, element, 0));
  };
  const auto copy_pieces = [&](Value first_pass, int passes) {
    std::vector<std::pair<Value, Value>> loaded;
    for (int pass = 0; pass < passes; ++pass) copy_piece(first_pass + pass, loaded);
    for (const auto& [index, element] : loaded) shared_.store(index, element);
  };

  constexpr int batch = 16;
  const int passes = pieces / threads;
  const int looped = step && passes > batch ? passes / batch * batch : 0;
  const Value first_unlooped = builder.constant(looped, int32);
  if (looped > 0) builder.loop(0, first_unlooped, batch, [&](Value pass) { copy_pieces(pass, batch); });
  copy_pieces(first_unlooped, passes - looped);
  if (pieces % threads != 0) {
    builder.when(thread < pieces % threads, [&] { copy_pieces(builder.constant(passes, int32), 1); });
  }
}

Value StagedTile::fragment(const Fragments& fragments, Role role, Term stage, Term line, Term column,
                           bool transposed) const {
  return fragments.load(role, shared_, position(stage, line, column), width_ + padding, transposed);
}

}  // namespace raddle::lang
