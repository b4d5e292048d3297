#pragma once

#include "kernels/spatial/pixel_routine.h"

namespace raddle::kernels {

/// Folds a sliding window over each channel. The elements that neighbouring windows share are loaded once.
class WindowRoutine : public PixelRoutine {
 public:
  /// An output channel folds the `group_inputs` channels of its group, as do `group_outputs` in all.
  struct Grouping {
    std::int64_t group_inputs = 1;
    std::int64_t group_outputs = 1;
  };

  WindowRoutine(std::string_view name, const SpatialGeometry& geometry, Grouping grouping)
      : PixelRoutine(name, geometry), grouping_(grouping) {}

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;

  /// What the fold starts from, and what lies outside the input.
  virtual Scalar identity() const = 0;
  /// What `fold` is given for tap number `tap`, which counts the group's channels fastest.
  virtual Value weight(const PixelCode& /*in*/, const Pixel& /*pixel*/, Value /*tap*/) const { return {}; }
  virtual Value fold(Value total, Value element, Value weight) const = 0;
  /// The result at `position`, whose column may be a vector.
  virtual Value conclude(const PixelCode& /*in*/, const Position& /*position*/, Value total) const {
    return total;
  }

  const Grouping& grouping() const { return grouping_; }

 private:
  PixelGrains grains(const Problem& problem, const runtime::Capabilities& capabilities) const final;
  void trace_task(const PixelCode& in, const Pixel& first) const final;
  void add_arguments(Launcher& launcher) const final;

  Grouping grouping_;
};

}  // namespace raddle::kernels
