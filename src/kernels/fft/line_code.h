#pragma once

#include <vector>

#include "kernels/fft/butterfly.h"
#include "kernels/fft/tables.h"

namespace raddle::kernels::fft {

/// What a GPU's kernel knows of one side of a pass.
struct Traffic {
  bool dense;   ///< A line is contiguous.
  bool paired;  ///< Each point is one aligned access.
  bool
      across;  ///< Neighbouring lines are closer than neighbouring points, so threads should run across them.
};
Traffic input_traffic(const Problem& problem);
Traffic output_traffic(const Problem& problem);

/// The points `first + i * stride` of one of a workgroup's lines, which one thread holds.
struct Run {
  Value line;
  Value first;
  int stride;
  int count;
  Value active;  ///< If set and false, the run repeats another, and must not be written.
};

/// How a GPU's workgroup reads its lines from the input and writes them to the output, with all that the
/// form of the pass adds on the way. A run's `first` is below its `stride` here.
class LineCode {
 public:
  explicit LineCode(FusedCode& code);
  /// The arguments that the constructor reads.
  static void add_arguments(const Problem& problem, int lines_per_group, Launcher& launcher);

  const Tables& tables() const { return tables_; }
  Complex constant(std::int64_t start, Value index) const;

  /// The points of the padded length that the first stage takes.
  Points read(const Run& run) const;
  /// The weight of one of a line's points, which must have one.
  Complex weight(const Run& run, Value position) const;
  /// Leaves out those past the output's points.
  void write(const Run& run, const Points& points) const;
  /// Writes bins `k` and `length - k` of a real signal, given those points of its pairs' transform.
  void write_unfolded(const Run& run, Complex point, Complex opposite) const;

 private:
  struct SideCode {
    Array array;
    Traffic traffic = {};
    std::vector<Value> line_strides;
    Value point_stride;
    Value part_stride;
  };

  Array array(int binding) const { return code_.builder().global(binding, dtype_); }
  SideCode side(Array memory, Traffic traffic, bool is_complex);
  std::vector<Value> next_list();
  Value line_index(const Run& run) const;
  Value locate(const Run& run, const std::vector<Value>& strides) const;
  Complex load(Value start, Value position) const;
  Complex read_point(Value start, Value position) const;
  Points read_weighted(const Run& run) const;
  Value place_of(const Run& run, Value position) const;
  Complex twiddle(Value power) const;
  void store(Value start, Value position, Complex value) const;
  Value is_real(const Run& run) const;

  FusedCode& code_;
  const Pass& pass_;
  Tables tables_;
  DType dtype_;
  Array constants_;
  Array weights_;
  Value first_line_;
  Value line_count_;
  Value columns_;
  Value signal_length_;
  std::vector<Value> extents_;
  std::vector<Value> twiddle_strides_;
  SideCode input_;
  SideCode output_;
  Value input_sign_;
  Complex scales_;  ///< For each part.
};

}  // namespace raddle::kernels::fft
