#pragma once

#include "kernels/spatial/image_code.h"

// The skeleton of kernels that compute each output pixel from a few input pixels. Lanes run along the
// result's last axis: channels, or columns. Each thread also takes a strip across them, of columns or of
// channels, which share loads or coordinates.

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
};

class PixelRoutine : public SingleKernelRoutine {
 public:
  PixelRoutine(std::string_view name, const SpatialGeometry& geometry);

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override;
  ir::Kernel trace(const Problem& problem, const runtime::Capabilities& capabilities) const final;
  std::int64_t prepare_launch(const Problem& problem, Launcher& launcher) const final;

 protected:
  const SpatialGeometry& geometry() const { return geometry_; }

  virtual PixelGrain grain(const Problem& problem, bool is_gpu) const = 0;
  /// Computes and finishes a task. It may read further arguments.
  virtual void trace_task(const PixelCode& in, const Pixel& first) const = 0;
  virtual void add_arguments(Launcher& /*launcher*/) const {}

 private:
  SpatialGeometry geometry_;
};

}  // namespace raddle::kernels
