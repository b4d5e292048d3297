#pragma once

#include <memory>

#include "kernels/fused_code.h"
#include "kernels/key_writer.h"
#include "kernels/variant.h"

// How a caller's kernel sees a tensor: as rows and columns, through fused steps.

namespace raddle::kernels {

struct View {
  /// The binding of the problem's own result, which is not known until it is lowered.
  static constexpr std::int16_t result = -2;

  /// The last of `program`'s steps is the element. Its accesses have a stride for each axis of the shape, and
  /// their bindings are the routine's operands.
  static View through(const Shape& shape, DType dtype, Problem program);
  static View stored(const Shape& shape, const Strides& strides, DType dtype, int binding);
  /// A row-major output with no fused steps.
  static View written(const Shape& shape, DType dtype, int binding);

  std::int64_t columns() const { return shape.empty() ? 1 : shape.back(); }
  std::int64_t rows() const;

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities, KeyWriter& key) const;
  /// In the order in which `ViewCode` reads them.
  void add_arguments(Launcher& launcher) const;

  Shape shape;
  DType dtype = float32;
  Strides strides = {};  ///< Of a `stored` one.
  /// Its axes are none, the rows and the columns. With no steps, the routine's own epilogue takes its place.
  Problem program = {};
};

/// A routine whose inputs may be computed as they are read. They are its last operands, one for each view.
class FusesReads {
 public:
  virtual ~FusesReads() = default;

  virtual std::span<const View> reads() const = 0;
  /// The same call, through other views.
  virtual std::shared_ptr<const Routine> with_reads(std::vector<View> views) const = 0;
};

/// A view inside a kernel. It branches only on what the view's key fixes.
class ViewCode {
 public:
  /// With vector coordinates, `lanes` is 1.
  struct Place {
    Value row;
    Value column;
    int lanes = 1;
    Value count = {};
    bool is_flat = false;  ///< The column runs on through the rows.
  };

  /// Takes its arguments from `main`.
  ViewCode(FusedCode& main, const View& view, const runtime::Capabilities& capabilities);

  const View& view() const { return view_; }
  Value size(int axis) const { return sizes_[axis]; }
  /// Of the axes from `first` up to `stop`.
  Value size(int first, int stop) const;
  Value rows() const { return size(0, std::max(view_.shape.size() - 1, 0)); }
  Value columns() const { return size(std::max(view_.shape.size() - 1, 0), view_.shape.size()); }

  /// The largest power of two, up to 16, that its rows and its whole size are multiples of.
  int row_run() const;
  int whole_run() const;
  bool is_flat() const;
  /// Whether a vector can start at any multiple of its lanes, and end with the row.
  bool has_plain_rows() const { return program_.axes[2].dimensions() == 1; }
  bool moves_narrow() const;

  void stream(std::int64_t bytes_ahead) { code_.stream(bytes_ahead); }
  /// `needs_alignment` as on a GPU.
  Value load(const Place& place, bool needs_alignment);
  void store(const Place& place, Value value, bool needs_alignment);
  /// Only for a `written` one.
  int binding() const { return program_.accesses[0].binding; }

 private:
  Point enter_row(const Place& place, bool needs_alignment);

  const View& view_;
  const Problem& problem_;
  bool is_gpu_;
  Problem program_;
  FusedCode code_;
  std::vector<Value> sizes_;
};

}  // namespace raddle::kernels
