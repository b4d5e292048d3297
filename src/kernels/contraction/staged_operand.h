#pragma once

#include <map>
#include <memory>
#include <vector>

#include "kernels/contraction/gemm_kernels.h"
#include "lang/staged_tile.h"

namespace raddle::kernels {

/// An operand's blocks on their way through shared memory to the tensor cores, kept in the orientation of its
/// runs.
class StagedOperand {
 public:
  /// For the lines from `first` up to `stop`, of which a block has `extent`.
  StagedOperand(std::unique_ptr<GemmOperand> operand, DType dtype, Value first, Value stop, Value k,
                int extent, const GemmTiling& tiling);

  /// Starts to fill `stage`, until `copy_wait`. Blocks must come in order, the first outside any loop.
  void copy(lang::Term stage, Value first_k);

  /// For devices with no asynchronous copies: `prefetch` starts to load a block into a set of registers, and
  /// `put` stores them. A set's first `prefetch` must be outside any loop.
  void prefetch(int set, Value first_k);
  void put(int set, lang::Term stage, Value first_k) const;

  Value fragment(const lang::Fragments& fragments, ir::Role role, Value stage, Value outer, int depth) const;

 private:
  using Place = lang::StagedTile::Place;
  using State = GemmOperand::State;

  State locate(Place place, int lanes) const;
  Value k_of(Place place, Value first_k) const;
  StoredOperand::Address address(int piece, Value first_k) const;
  Value decode(const State& line, Value k, const State& fetched) const;

  std::unique_ptr<GemmOperand> operand_;
  const StoredOperand* stored_;  ///< If its runs can be copied as they are.
  Value first_;
  Value stop_;
  Value k_;
  int depth_;
  lang::StagedTile tile_;
  std::vector<Place> places_;
  std::vector<State> lines_;                                     ///< For each place.
  std::map<int, std::vector<std::vector<Variable>>> registers_;  ///< For each set and place.
};

}  // namespace raddle::kernels
