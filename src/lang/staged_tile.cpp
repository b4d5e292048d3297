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

StagedTile::Place StagedTile::place_of(Value pass, int elements) const {
  Builder& builder = global_.builder();
  const int threads = builder.kernel().threads;
  const int per_line = width_ / elements;
  const Value thread = builder.thread_id();
  // Where the threads cover whole lines, a thread keeps its column, and most of its arithmetic is shared.
  if (threads % per_line == 0) {
    Value line = thread / per_line;
    // Eight threads store at once. Two lines of four pieces use different banks only if they are four apart.
    if (per_line == 4 && threads % 32 == 0) line = (line & ~7) | ((line & 1) << 2) | ((line >> 1) & 3);
    return {line + pass * (threads / per_line), thread % per_line * elements};
  }
  const Value at = thread + pass * threads;
  return {at / per_line, at % per_line * elements};
}

void StagedTile::for_each_piece(FunctionRef<void(int, Place)> body) const {
  Builder& builder = global_.builder();
  const int threads = builder.kernel().threads;
  const int pieces = lines_ * width_ / piece_elements;
  for (int pass = 0; pass * threads < pieces; ++pass) {
    const Place place = place_of(builder.constant(pass, int32), piece_elements);
    if ((pass + 1) * threads <= pieces) {
      body(pass, place);
    } else {
      builder.when(place.line < lines_, [&] { body(pass, place); });
    }
  }
}

void StagedTile::prefetch(int set, FunctionRef<Line(Value)> locate, Term columns) {
  std::vector<ir::Variable>& registers = registers_[set];
  Builder& builder = global_.builder();
  const Value zeros = splat(builder.constant(0, global_.dtype()), piece_elements);
  while (std::ssize(registers) * builder.kernel().threads < lines_ * width_ / piece_elements)
    registers.emplace_back(zeros);
  for_each_piece([&](int pass, Place place) {
    const Line source = locate(place.line);
    const Value offset = cast(place.column, source.index.dtype());
    // A branch, since a select would wait for the load.
    registers[pass].set(zeros);
    builder.when(source.real & (offset < columns),
                 [&] { registers[pass].set(global_.load(source.index + offset, piece_elements)); });
  });
}

void StagedTile::put(int set, Term stage) const {
  for_each_piece([&](int pass, Place place) {
    shared_.store(position(stage, place.line, place.column), registers_.at(set)[pass].get());
  });
}

void StagedTile::fill(Term stage, FunctionRef<Line(Value)> locate, Term columns, Value step) const {
  Builder& builder = global_.builder();
  const int threads = builder.kernel().threads;
  const int piece = step ? 1 : piece_elements;
  const int pieces = lines_ * width_ / piece;
  const Value thread = builder.thread_id();

  const auto copy_piece = [&](Value pass, std::vector<std::pair<Value, Value>>& loaded) {
    const auto [line, column] = place_of(pass, piece);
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
