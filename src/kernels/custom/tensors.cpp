// How a kernel reads and writes the call's tensors.

#include <algorithm>

#include "core/numbers.h"
#include "kernels/custom/tracer.h"

namespace raddle::kernel {
namespace {

using detail::Access;
using detail::mistake;
using detail::Position;
using detail::Tracer;
using kernels::ViewCode;

/// Coordinates as values, with the extent that each runs over.
class Address {
 public:
  Address(Tracer& tracer, int view, Coordinates given, int lanes, Where where)
      : tracer_(tracer), index_(view), view_(tracer.views[view]), lanes_(lanes) {
    const int rank = view_.view().shape.size();
    const int count = static_cast<int>(given.size());
    detail::require_lanes(lanes, where);
    if (count > std::max(rank, 2) || (count == 0 && rank > 0))
      mistake(where, "{} coordinates do not suit a tensor of {} axes.", count, rank);
    for (const Term& term : given) {
      const int axis = rank - count + static_cast<int>(coordinates_.size());
      const ir::Value coordinate = tracer.index(term);
      // Lanes past the end of the skeleton's run hold anything.
      const ir::Value real = tracer.count_for(coordinate);
      coordinates_.push_back(real ? lang::Span{coordinate, coordinate.lanes(), real}.mask(coordinate, 0)
                                  : coordinate);
      extents_.push_back(coordinates_.size() == 1 || axis < 0 ? view_.size(0, axis + 1) : view_.size(axis));
      if (coordinate.lanes() == 1) continue;
      if (coordinate.lanes() != (gathered_ > 1 ? gathered_ : coordinate.lanes()) ||
          (lanes > 1 && lanes != coordinate.lanes()))
        mistake(where, "vectors of {} and {} lanes do not combine.", std::max(gathered_, lanes),
                coordinate.lanes());
      gathered_ = coordinate.lanes();
    }
    detail::locate(tracer.builder, where);
    if (count == 0) {
      coordinates_ = {tracer.index(0)};
      extents_ = {tracer.index(1)};
    }
    if (gathered_ > 1) lanes_ = 1;
    const bool stays_in_row = view_.row_run() % lanes_ == 0;
    if (!stays_in_row && (!view_.has_plain_rows() || (is_flat() && !view_.is_flat()))) spread_over_lanes();
  }

  /// Moves the elements that are out of bounds to the origin, and tells which the others are.
  ir::Value clamp() {
    if (view_.row_run() % lanes_ != 0) spread_over_lanes();
    ir::Value inside = tracer_.builder.constant(true, bool_);
    for (std::size_t i = 0; i < coordinates_.size(); ++i)
      inside = inside & (coordinates_[i] >= 0) & (coordinates_[i] < extents_[i]);
    for (ir::Value& coordinate : coordinates_) coordinate = ir::select(inside, coordinate, 0);
    return inside;
  }

  void check() const {
    const int rank = view_.view().shape.size();
    const int count = static_cast<int>(coordinates_.size());
    for (int i = 0; i < count; ++i) {
      const int axis = rank - count + i;
      const std::string name = i > 0 || axis == 0 ? text("axis {}", axis)
                               : is_flat()        ? "the elements"
                                                  : "the rows";
      tracer_.check(coordinates_[i], extents_[i], index_, name);
      if (i + 1 == count && lanes_ > 1)
        tracer_.check(coordinates_[i] + (lanes_ - 1), extents_[i], index_, name);
    }
  }

  ViewCode::Place place() const {
    const ir::Value last = coordinates_.back();
    if (!is_flat()) return {linear(coordinates_.size() - 1), last, lanes_};
    if (view_.is_flat()) return {tracer_.index(0), last, lanes_, {}, true};
    const ir::Value row = last / view_.columns();
    return {row, last - row * view_.columns(), lanes_};
  }

  ir::Value row_major() const { return linear(coordinates_.size()); }

 private:
  bool is_flat() const { return coordinates_.size() == 1; }

  ir::Value linear(std::size_t count) const {
    ir::Value position = coordinates_[0];
    for (std::size_t i = 1; i < count; ++i) position = position * extents_[i] + coordinates_[i];
    return position;
  }

  void spread_over_lanes() {
    coordinates_.back() = coordinates_.back() + tracer_.builder.iota(tracer_.index_dtype, lanes_);
    gathered_ = std::exchange(lanes_, 1);
  }

  Tracer& tracer_;
  int index_;
  ViewCode& view_;
  int lanes_;
  int gathered_ = 1;
  std::vector<ir::Value> coordinates_;
  std::vector<ir::Value> extents_;
};

ViewCode::Place place_of(const Position& at, int index, bool broadcasts) {
  Tracer& tracer = at.tracer;
  const ViewCode& view = tracer.views[index];
  const bool has_one_row = view.view().rows() == 1;
  const bool has_one_column = view.view().columns() == 1;
  const ir::Value last = at.span.index + ((at.span.count ? at.span.count : tracer.index(at.span.lanes)) - 1);
  if (at.flat_view >= 0) {
    const bool is_alike = view.view().shape == tracer.views[at.flat_view].view().shape;
    tracer.needs_rows |= !(is_alike && view.is_flat()) && !(broadcasts && has_one_row && has_one_column);
  } else {
    if (!has_one_row || !broadcasts) tracer.check(at.row, view.rows(), index, "the rows");
    if (!has_one_column || !broadcasts) tracer.check(last, view.columns(), index, "the last axis");
  }
  return {at.row, at.span.index, at.span.lanes, at.span.count, at.flat_view >= 0};
}

}  // namespace

int At::lanes() const { return position_.span.lanes; }

Value At::row() const {
  position_.tracer.needs_rows = true;
  return Access::wrap(position_.row);
}

Value At::column() const {
  position_.tracer.needs_rows = true;
  return Access::wrap(position_.span.index +
                      position_.tracer.builder.iota(position_.tracer.index_dtype, lanes()));
}

Value At::index() const {
  const ir::Value first = position_.row * position_.columns + position_.span.index;
  return Access::wrap(first + position_.tracer.builder.iota(position_.tracer.index_dtype, lanes()));
}

DType Argument::dtype() const { return tracer_->call.view(view_).dtype; }
int Argument::ndim() const { return tracer_->call.view(view_).shape.size(); }
Value Argument::size() const { return Access::wrap(tracer_->views[view_].size(0, ndim())); }
Value Argument::rows() const { return Access::wrap(tracer_->views[view_].rows()); }
Value Argument::columns() const { return Access::wrap(tracer_->views[view_].columns()); }
int Argument::lanes() const {
  return std::min(tracer_->views[view_].row_run(), kernels::piece_bytes / size_of(dtype()));
}

Value Argument::size(int axis, Where where) const {
  if (axis < -ndim() || axis >= ndim()) mistake(where, "a tensor of {} axes has no axis {}.", ndim(), axis);
  return Access::wrap(tracer_->views[view_].size(axis < 0 ? axis + ndim() : axis));
}

Value Input::load(const At& at, Where where) const {
  const Position& position = Access::position(at);
  detail::locate(tracer_->builder, where);
  const std::pair key(view_, position.span.item);
  auto* kept = tracer_->is_probing ? nullptr : tracer_->loaded;
  if (kept != nullptr && kept->contains(key)) return Access::wrap(kept->at(key));
  const ir::Value value =
      tracer_->views[view_].load(place_of(position, view_, true), tracer_->needs_alignment);
  if (kept != nullptr && tracer_->blocks == 0) kept->emplace(key, value);
  return Access::wrap(value);
}

Value Input::load(Coordinates coordinates, int lanes, Where where) const {
  const Address address(*tracer_, view_, coordinates, lanes, where);
  address.check();
  return Access::wrap(tracer_->views[view_].load(address.place(), tracer_->needs_alignment));
}

Value Input::load_or(Coordinates coordinates, const Term& outside, int lanes) const {
  const Where where = Access::where(outside);
  Address address(*tracer_, view_, coordinates, lanes, where);
  const ir::Value inside = address.clamp();
  const ir::Value value = tracer_->views[view_].load(address.place(), tracer_->needs_alignment);
  const Term otherwise(Access::wrap(Access::value(outside, value.dtype(), tracer_->builder)), where);
  return select({Access::wrap(inside), where}, {Access::wrap(value), where}, otherwise);
}

void Output::store(const At& at, const Term& value) const {
  const Where where = Access::where(value);
  const ir::Value stored = Access::value(value, accumulator_of(dtype()), tracer_->builder);
  if (stored.lanes() != 1 && stored.lanes() != at.lanes())
    mistake(where, "a run of {} elements cannot take a vector of {}.", at.lanes(), stored.lanes());
  const ViewCode::Place place = place_of(Access::position(at), view_, false);
  tracer_->write(where, [&tracer = *tracer_, view = view_, place, stored] {
    tracer.views[view].store(place, stored, tracer.needs_alignment);
  });
}

void Output::store(Coordinates coordinates, const Term& value) const {
  const Where where = Access::where(value);
  const ir::Value stored = Access::value(value, accumulator_of(dtype()), tracer_->builder);
  const Address address(*tracer_, view_, coordinates, stored.lanes(), where);
  address.check();
  const ViewCode::Place place = address.place();
  const ir::Value widest = place.row.lanes() > 1 ? place.row : place.column;
  tracer_->write(where, [&tracer = *tracer_, &view = tracer_->views[view_], place, stored, widest,
                         count = tracer_->count_for(widest)] {
    if (widest.lanes() == 1) return view.store(place, stored, tracer.needs_alignment);
    tracer.for_each_lane({place.row, place.column, stored}, count, [&](const std::vector<ir::Value>& lane) {
      view.store({.row = lane[0], .column = lane[1], .is_flat = place.is_flat}, lane[2],
                 tracer.needs_alignment);
    });
  });
}

void Output::atomic(Fold fold, Coordinates coordinates, const Term& value) const {
  const Where where = Access::where(value);
  if (!tracer_->call.definition->accumulates)
    mistake(where, "only the outputs of a kernel that accumulates take atomics. See KernelOptions.");
  const ir::Value term = Access::value(value, dtype(), tracer_->builder);
  const Address address(*tracer_, view_, coordinates, 1, where);
  address.check();
  const ir::Array array =
      tracer_->builder.global(tracer_->views[view_].binding(), dtype() == int32 ? uint32 : dtype());
  tracer_->atomic(fold, array, dtype(), address.row_major(), term, where);
}

}  // namespace raddle::kernel
