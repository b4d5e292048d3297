#include "lang/staged_tile.h"

#include <algorithm>

namespace raddle::lang {

StagedTile::StagedTile(Builder& builder, DType dtype, int lines, int width, int stages)
    : shared_(builder.shared(dtype, bytes(lines, width, stages) / 2, 1)), lines_(lines), width_(width) {}

StagedTile::StagedTile(Array global, int lines, int width, int stages)
    : StagedTile(global.builder(), global.dtype(), lines, width, stages) {
  global_ = global;
}

Value StagedTile::position(Term stage, Term line, Term column) const {
  Builder& builder = shared_.builder();
  const auto value = [&](Term term) { return builder.coerce(term, {int32}); };
  return (value(stage) * lines_ + value(line)) * (width_ + padding) + value(column);
}

StagedTile::Place StagedTile::place_of(Value pass, int elements) const {
  Builder& builder = shared_.builder();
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

std::vector<StagedTile::Place> StagedTile::pieces() const {
  Builder& builder = shared_.builder();
  std::vector<Place> places;
  for (int pass = 0; pass * builder.kernel().threads < lines_ * width_ / piece_elements; ++pass)
    places.push_back(place_of(builder.constant(pass, int32), piece_elements));
  return places;
}

void StagedTile::for_each_piece(Term stage, FunctionRef<void(int, Value)> body) const {
  Builder& builder = shared_.builder();
  const std::vector<Place> places = pieces();
  for (int pass = 0; pass < std::ssize(places); ++pass) {
    const Place place = places[pass];
    const auto visit = [&] { body(pass, position(stage, place.line, place.column)); };
    const bool is_whole = (pass + 1) * builder.kernel().threads <= lines_ * width_ / piece_elements;
    is_whole ? visit() : builder.when(place.line < lines_, visit);
  }
}

void StagedTile::fill(Term stage, FunctionRef<Line(Value)> locate, Term columns, Value step) const {
  const auto source_of = [&](Place place) {
    const Line line = locate(place.line);
    const Value offset = cast(place.column, line.index.dtype());
    return Line{line.index + (step ? offset * step : offset), line.real & (offset < columns)};
  };
  if (step) {
    return fill_elements(stage, [&](Place place) {
      const Line source = source_of(place);
      return select(source.real, global_.load(select(source.real, source.index, 0)), 0);
    });
  }
  // Locating a line may load an index. Those loads overlap only if they all come before the first copy.
  std::vector<Place> places = pieces();
  if (lines_ * width_ / piece_elements % shared_.builder().kernel().threads != 0)
    places.back().line = minimum(places.back().line, lines_ - 1);
  std::vector<Line> sources(places.size());
  std::transform(places.begin(), places.end(), sources.begin(), source_of);
  for_each_piece(stage, [&](int piece, Value index) {
    copy_async(shared_, index, global_, sources[piece].index, sources[piece].real);
  });
}

void StagedTile::fill_elements(Term stage, FunctionRef<Value(Place)> element) const {
  Builder& builder = shared_.builder();
  const int threads = builder.kernel().threads;
  const int elements = lines_ * width_;
  const auto copy = [&](Value first_pass, int passes) {
    std::vector<std::pair<Value, Value>> loaded;
    loaded.reserve(passes);
    for (int pass = 0; pass < passes; ++pass) {
      const Place place = place_of(first_pass + pass, 1);
      loaded.emplace_back(position(stage, place.line, place.column), element(place));
    }
    for (const auto& [index, value] : loaded) shared_.store(index, value);
  };

  constexpr int batch = 16;
  const int passes = elements / threads;
  const int looped = passes > batch ? passes / batch * batch : 0;
  const Value first_unlooped = builder.constant(looped, int32);
  if (looped > 0) builder.loop(0, first_unlooped, batch, [&](Value pass) { copy(pass, batch); });
  copy(first_unlooped, passes - looped);
  if (elements % threads != 0)
    builder.when(builder.thread_id() < elements % threads, [&] { copy(builder.constant(passes, int32), 1); });
}

Value StagedTile::fragment(const Fragments& fragments, Role role, Term stage, Term line, Term column,
                           bool transposed) const {
  return fragments.load(role, shared_, position(stage, line, column), width_ + padding, transposed);
}

}  // namespace raddle::lang
