#pragma once

#include "kernels/spatial/image_code.h"

// The skeleton of kernels that compute each output pixel from a few input pixels. Lanes run along the
// result's last axis: channels, or columns. Each thread also takes a strip across them, of columns or of
// channels, and a band of rows, which share loads or coordinates.

namespace raddle::kernels {

/// The first of the outputs that a thread works on.
struct Pixel {
  Value image;
  Value channel;
  Position position;
  Span span;  ///< Set inside `for_each_run`.
};

struct PixelGrain {
  int lanes = 1;  ///< At most the problem's.
  int strip = 1;
  int rows = 1;
  /// If not 0, a GPU's workgroup takes a square of planar outputs with this side, even past their edges.
  int patch = 0;
  int batch = 1;             ///< The channels of a planar strip whose loads are on their way together.
  bool skips_loads = false;  ///< Branches around loads outside the input, instead of dropping their values.
  int resident_groups = 0;   ///< As in `ir::Kernel`.
};

/// The grains worth trying, the heuristic's choice first.
class PixelGrains {
 public:
  void add(const PixelGrain& grain) { grains_[count_++] = grain; }
  const PixelGrain* begin() const { return grains_.data(); }
  const PixelGrain* end() const { return begin() + count_; }

 private:
  std::array<PixelGrain, 2> grains_;
  int count_ = 0;
};

class PixelCode : public ImageCode {
 public:
  PixelCode(FusedCode& fused, const SpatialGeometry& given, PixelGrain chosen, bool on_gpu);

  /// The start of a task's outputs.
  Pixel locate(Value task) const;
  /// Goes through the task's runs of lanes.
  void for_each_run(const Pixel& first, FunctionRef<void(const Pixel&)> body) const;
  /// Each lane's index along the last axis. Spare lanes repeat the last one.
  Value lane_indices(const Span& span) const;

  /// The run's elements in the input's channel of the same number, `offset` into the image.
  Value load(const Pixel& pixel, Value offset) const;
  Value origin(Value image, Value channel) const { return image * image_stride + channel * channel_stride; }
  /// Hands a run to the fused steps.
  void finish(const Pixel& pixel, Value values) const;

  FusedCode& code;
  const PixelGrain grain;
  const bool is_gpu;
  Value channels;  ///< The result's.

 private:
  Value last_extent() const { return geometry.channels_last ? channels : outputs[width_axis].divisor(); }

  Divider segments_;
  Divider strips_;
  Divider bands_;
};

class PixelRoutine : public Routine {
 public:
  PixelRoutine(std::string_view name, const SpatialGeometry& geometry);

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  Variants variants(const Problem& problem, const runtime::Capabilities& capabilities) const final;

  ir::Kernel trace(const Problem& problem, PixelGrain grain, bool is_gpu) const;
  /// Adds the kernel's own arguments, and returns the number of workgroups.
  std::int64_t prepare_launch(PixelGrain grain, Launcher& launcher) const;

 protected:
  const SpatialGeometry& geometry() const { return geometry_; }
  /// Whether there is work for all of a GPU even if each thread takes many outputs.
  bool fills(const runtime::Capabilities& capabilities) const;

  virtual PixelGrains grains(const Problem& problem, const runtime::Capabilities& capabilities) const = 0;
  /// Computes and finishes a task. It may read further arguments.
  virtual void trace_task(const PixelCode& in, const Pixel& first) const = 0;
  virtual void add_arguments(Launcher& /*launcher*/) const {}

 private:
  SpatialGeometry geometry_;
};

}  // namespace raddle::kernels
