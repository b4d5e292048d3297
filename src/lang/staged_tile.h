#pragma once

#include <vector>

#include "lang/gpu.h"

namespace raddle::lang {

/// A block of a global array of 16-bit floats, staged in shared memory for matrix fragments. It is made of
/// lines, each of which is a run along the array's contiguous axis.
class StagedTile {
 public:
  struct Line {
    Value index;  ///< Of its first element in the global array.
    Value real;   ///< False past the array's edge, where the tile holds zeros.
  };

  struct Place {
    Value line;
    Value column;
  };

  /// What a thread moves at once, where it can.
  static constexpr int piece_elements = 8;

  /// Room for `stages` blocks, in shared memory's phase 1.
  StagedTile(Builder& builder, DType dtype, int lines, int width, int stages);
  /// The same, for a tile that `fill` reads from `global`.
  StagedTile(Array global, int lines, int width, int stages);

  /// Starts to fill `stage` with the first `columns` elements of each line, and zeros after them. With no
  /// `step`, the elements are consecutive, and lines and `columns` are multiples of 16 bytes, so the copy is
  /// asynchronous.
  void fill(Term stage, FunctionRef<Line(Value line)> locate, Term columns, Value step = {}) const;

  /// Fills `stage` one element at a time.
  void fill_elements(Term stage, FunctionRef<Value(Place)> element) const;

  /// Where this thread's pieces are. The last may lie past the last line.
  std::vector<Place> pieces() const;
  /// Calls `body` on each of them that does not, with its index in `shared`.
  void for_each_piece(Term stage, FunctionRef<void(int piece, Value index)> body) const;
  Array shared() const { return shared_; }

  /// The fragment that starts at (`line`, `column`). With `transposed`, its rows run along the lines'
  /// elements.
  Value fragment(const Fragments& fragments, Role role, Term stage, Term line, Term column,
                 bool transposed) const;

  static std::int64_t bytes(int lines, int width, int stages) {
    return 2 * stages * lines * (width + padding);
  }

 private:
  /// Moves each line to other banks, so that fragment loads do not conflict.
  static constexpr int padding = 8;

  /// Where this thread's run of `elements` is, each time that the threads pass over the block.
  Place place_of(Value pass, int elements) const;
  Value position(Term stage, Term line, Term column) const;

  Array global_;
  Array shared_;
  int lines_;
  int width_;
};

}  // namespace raddle::lang
