#include "kernels/einsum/mode_code.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "core/arithmetic.h"

namespace raddle::kernels {
namespace {

std::array<const Modes*, 4> groups_of(const ModeGeometry& at) { return {&at.batch, &at.m, &at.n, &at.k}; }

std::int64_t innermost_distance(const Modes& modes, int operand) {
  return modes.count() > 0 ? std::abs(modes.strides[operand].back())
                           : std::numeric_limits<std::int64_t>::max();
}

GemmOperand::Layout layout_of(const Problem& problem, const ModeGeometry& geometry, int operand) {
  const Modes& outer = geometry.outer(operand);
  const bool along_k = innermost_distance(geometry.k, operand) <= innermost_distance(outer, operand);
  const Modes& line = along_k ? geometry.k : outer;
  if (line.count() == 0 || line.strides[operand].back() != 1) return {along_k, false};
  std::int64_t bits = line.extents.back();
  for (const Modes* group : groups_of(geometry)) {
    for (int mode = 0; mode < group->count() - (group == &line ? 1 : 0); ++mode)
      bits |= group->strides[operand][mode];
  }
  const int run = std::min(8, piece_bytes / size_of(geometry.dtype));
  return {along_k, bits % run == 0 && is_piece_aligned(problem, operand)};
}

class ModeOperand final : public StoredOperand {
 public:
  ModeOperand(const ModeCode& in, int operand, Layout given, Value batch)
      : StoredOperand(operand_array(in.code, operand), given), in_(in), operand_(operand), batch_(batch) {}

  State locate(Value outer) const override { return {in_.line_offset(operand_, batch_, outer)}; }
  Address address(const State& line, Value k) const override { return {line[0] + in_.k.offset(operand_, k)}; }
  Value decode(const State& /*line*/, Value /*k*/, const State& fetched) const override {
    return in_.as_factor(operand_, fetched[0]);
  }

 private:
  const ModeCode& in_;
  int operand_;
  Value batch_;
};

}  // namespace

ModeClass::ModeClass(const Problem& problem, const ModeGeometry& geometry) {
  constexpr double least_work = 1 << 17;
  double work = 1;
  std::int64_t largest = 1;
  for (const Modes* group : groups_of(geometry)) {
    work *= static_cast<double>(group->size());
    largest = std::max(largest, group->size());
  }
  is_tiny = work < least_work && geometry.k.size() <= 256;
  // Some kernels look a little past the end of k.
  divides_quickly = Divider::is_quick_for(2 * largest);
  std::ranges::transform(groups_of(geometry), counts.begin(), [&](const Modes* group) {
    return static_cast<int>(is_tiny ? round_up(std::max(group->count(), 1), 6) : size_class(group->count()));
  });
  if (!is_tiny) layouts = {layout_of(problem, geometry, 0), layout_of(problem, geometry, 1)};
}

ModeIndex::ModeIndex(FusedCode& code, int count, bool divides_quickly) : size_(code.next_argument()) {
  modes_.resize(count);
  for (Mode& mode : modes_) {
    if (&mode != &modes_.back()) mode.extent = Divider(code, divides_quickly);
    mode.strides = code.next_arguments<2>();
  }
}

void ModeIndex::add_arguments(const Modes& modes, int count, Launcher& launcher) {
  launcher.add({modes.size()});
  for (int mode = modes.count() - 1; count > 0; --mode) {
    if (--count > 0) Divider::add_arguments(mode >= 0 ? modes.extents[mode] : 1, launcher);
    for (const Strides& strides : modes.strides) launcher.add({mode >= 0 ? strides[mode] : 0});
  }
}

Value ModeIndex::offset(int operand, Value index) const {
  Value total = index.builder().constant(0, index.dtype());
  for (const Mode& mode : modes_) {
    const Value coordinate = &mode != &modes_.back() ? mode.extent.split(index) : index;
    total = total + coordinate * mode.strides[operand];
  }
  return total;
}

ModeCode::ModeCode(FusedCode& fused, const ModeGeometry& geometry, const ModeClass& form)
    : GemmCode(fused),
      batch(fused, form.counts[0], form.divides_quickly),
      m(fused, form.counts[1], form.divides_quickly),
      n(fused, form.counts[2], form.divides_quickly),
      k(fused, form.counts[3], form.divides_quickly),
      conjugates_(geometry.conjugates),
      layouts_(form.layouts) {}

void ModeCode::add_arguments(const ModeGeometry& geometry, const ModeClass& form, Launcher& launcher) {
  auto count = form.counts.begin();
  for (const Modes* group : groups_of(geometry)) ModeIndex::add_arguments(*group, *count++, launcher);
}

GemmTile ModeCode::locate_tile(Value index, int rows, int columns) const {
  return regular_tile(index, m.size(), n.size(), k.size(), rows, columns);
}

Value ModeCode::line_offset(int operand, Value batch_index, Value outer) const {
  const Value first = batch.offset(operand, batch_index);
  return first + (operand == 0 ? m : n).offset(operand, outer);
}

Value ModeCode::as_factor(int operand, Value elements) const {
  if (!conjugates_[operand]) return elements;
  const Value real = real_part(elements);
  return ir::make_complex(real, -imaginary_part(elements));
}

std::unique_ptr<GemmOperand> ModeCode::read(int operand, Value batch_index) const {
  return std::make_unique<ModeOperand>(*this, operand, layouts_[operand], batch_index);
}

}  // namespace raddle::kernels
