#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernels/spatial/pixel_routine.h"

namespace raddle::kernels {

/// Reads each output from places that are worked out once for many channels.
class SamplingRoutine : public PixelRoutine {
 public:
  using PixelRoutine::PixelRoutine;

  /// Gives the elements at an offset into the image, in their accumulator's dtype.
  using Load = FunctionRef<Value(Value offset)>;
  using Sampler = std::function<Value(Load)>;

 protected:
  using Arguments = std::vector<Value>;

  virtual Arguments read_arguments(FusedCode& /*code*/) const { return {}; }
  /// The column of `position` may be a vector.
  virtual Sampler plan(const PixelCode& in, const Arguments& arguments, Value image,
                       const Position& position) const = 0;
  /// The most columns for a GPU's thread. With more, its neighbours' loads are further away.
  virtual int most_gpu_columns() const { return 2; }
  /// Whether an output takes so few loads that a GPU's thread should have those of several on their way.
  virtual bool has_few_taps() const { return false; }

  /// A grain to try first on a GPU that has plenty of work.
  virtual std::optional<PixelGrain> large_grain(const Problem& /*problem*/,
                                                const runtime::Capabilities& /*capabilities*/) const {
    return std::nullopt;
  }

  void trace_task(const PixelCode& in, const Pixel& first) const override;

 private:
  PixelGrains grains(const Problem& problem, const runtime::Capabilities& capabilities) const final;
};

/// A place along one axis that an output draws on.
struct Tap {
  Value offset;       ///< Always inside the input.
  Value weight = {};  ///< Not set if it is the only tap.
  Value real = {};    ///< If set and false, it reads 0.
};

/// The taps of linear or cubic interpolation at `place`. `locate` turns a whole number, still a float, into a
/// tap.
std::vector<Tap> taps_around(Value place, bool is_cubic, FunctionRef<Tap(Value)> locate);

/// Sums over every combination of the axes' taps.
SamplingRoutine::Sampler blend(std::vector<std::vector<Tap>> axes);

}  // namespace raddle::kernels
