#include "kernels/contraction/staged_operand.h"

#include <utility>

namespace raddle::kernels {
namespace {

constexpr int piece_elements = lang::StagedTile::piece_elements;

const StoredOperand* copyable(const GemmOperand& operand, DType dtype) {
  const auto* stored = dynamic_cast<const StoredOperand*>(&operand);
  return stored != nullptr && operand.layout.has_runs && stored->array.dtype() == dtype ? stored : nullptr;
}

}  // namespace

StagedOperand::StagedOperand(std::unique_ptr<GemmOperand> operand, DType dtype, Value first, Value stop,
                             Value k, int extent, const GemmTiling& tiling)
    : operand_(std::move(operand)),
      stored_(copyable(*operand_, dtype)),
      first_(first),
      stop_(stop),
      k_(k),
      depth_(tiling.depth),
      tile_(k.builder(), dtype, operand_->layout.along_k ? extent : tiling.depth,
            operand_->layout.along_k ? tiling.depth : extent, tiling.stages) {
  if (operand_->layout.has_runs) places_ = tile_.pieces();
  lines_.reserve(places_.size());
  for (const Place place : places_) lines_.push_back(locate(place, piece_elements));
}

GemmOperand::State StagedOperand::locate(Place place, int lanes) const {
  const bool along_k = operand_->layout.along_k;
  const Value outer = first_ + cast(along_k ? place.line : place.column, k_.dtype());
  // Lines past the edge only reach sums that are never written, so they may repeat the last with no test.
  return operand_->locate(minimum(outer, stop_ - (along_k ? 1 : lanes)));
}

Value StagedOperand::k_of(Place place, Value first_k) const {
  return first_k + cast(operand_->layout.along_k ? place.column : place.line, k_.dtype());
}

StoredOperand::Address StagedOperand::address(int piece, Value first_k) const {
  const Value k = k_of(places_[piece], first_k);
  const StoredOperand::Address at = stored_->address(lines_[piece], k);
  return {at.index, at.real ? at.real & (k < k_) : k < k_};
}

Value StagedOperand::decode(const State& line, Value k, const State& fetched) const {
  const Value values = operand_->decode(line, select(k < k_, k, 0), fetched);
  return select(k < k_, cast(values, tile_.shared().dtype()), 0);
}

void StagedOperand::copy(lang::Term stage, Value first_k) {
  if (stored_ != nullptr) {
    return tile_.for_each_piece(stage, [&](int piece, Value index) {
      const StoredOperand::Address at = address(piece, first_k);
      lang::copy_async(tile_.shared(), index, stored_->array, at.index, at.real);
    });
  }
  // Other operands wait in registers for the length of one block.
  if (registers_.empty()) prefetch(0, first_k);
  put(0, stage, first_k);
  prefetch(0, first_k + depth_);
}

void StagedOperand::prefetch(int set, Value first_k) {
  Builder& builder = k_.builder();
  std::vector<std::vector<Variable>>& registers = registers_[set];
  registers.resize(places_.size());
  for (int piece = 0; piece < std::ssize(places_); ++piece) {
    std::vector<Variable>& cells = registers[piece];
    const Value k = k_of(places_[piece], first_k);
    const State fetched = stored_ != nullptr
                              ? State{splat(builder.constant(0, stored_->array.dtype()), piece_elements)}
                              : operand_->fetch(lines_[piece], select(k < k_, k, 0), piece_elements);
    for (std::size_t i = 0; i < fetched.size(); ++i) {
      if (i < cells.size()) {
        cells[i].set(fetched[i]);
      } else {
        cells.emplace_back(fetched[i]);
      }
    }
    if (stored_ == nullptr) continue;
    // A branch, since a select would wait for the load.
    const StoredOperand::Address at = address(piece, first_k);
    builder.when(at.real, [&] { cells[0].set(stored_->array.load(at.index, piece_elements)); });
  }
}

void StagedOperand::put(int set, lang::Term stage, Value first_k) const {
  // Single elements would take too many registers, so they are only read when they are put.
  if (!operand_->layout.has_runs) {
    return tile_.fill_elements(stage, [&](Place place) {
      const State line = locate(place, 1);
      const Value k = k_of(place, first_k);
      return decode(line, k, operand_->fetch(line, select(k < k_, k, 0), 1));
    });
  }
  tile_.for_each_piece(stage, [&](int piece, Value index) {
    const std::vector<Variable>& cells = registers_.at(set)[piece];
    State fetched(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) fetched[i] = cells[i].get();
    tile_.shared().store(index, stored_ != nullptr
                                    ? fetched[0]
                                    : decode(lines_[piece], k_of(places_[piece], first_k), fetched));
  });
}

Value StagedOperand::fragment(const lang::Fragments& fragments, ir::Role role, Value stage, Value outer,
                              int depth) const {
  const bool along_k = operand_->layout.along_k;
  const bool transposed = along_k == (role == ir::Role::right);
  return along_k ? tile_.fragment(fragments, role, stage, outer, depth, transposed)
                 : tile_.fragment(fragments, role, stage, depth, outer, transposed);
}

}  // namespace raddle::kernels
