#include "kernels/pooling/pooling.h"
#include "kernels/spatial/window_routine.h"

namespace raddle::kernels {
namespace {

class WindowPool final : public WindowRoutine {
 public:
  WindowPool(const SpatialGeometry& geometry, const Pooling& pooling)
      : WindowRoutine("window_pool", geometry, {}), pooling_(pooling) {}

  void write_key(const Problem& problem, const runtime::Capabilities& capabilities,
                 KeyWriter& key) const override {
    WindowRoutine::write_key(problem, capabilities, key);
    key.fields(pooling_.averages, pooling_.counts_padding);
    key.word(pooling_.divisor);
  }

  Scalar identity() const override { return pooling_.averages ? Scalar(0) : lowest_of(geometry().dtype); }

  Value fold(Value total, Value element, Value /*weight*/) const override {
    return pooling_.averages ? total + element : maximum(total, element);
  }

  Value conclude(const PixelCode& in, const Position& position, Value total) const override {
    if (!pooling_.averages) return total;
    Value count = in.code.index(1);
    for (int axis = 0; axis < spatial_axes; ++axis) {
      const WindowAxis& window = geometry().axes[axis];
      const std::int64_t margin = pooling_.counts_padding ? window.padding : 0;
      const Value start = in.window_start(axis, position[axis]);
      count = count * (window.leaves_input()
                           ? minimum(start + window.taps, in.inputs[axis] + margin) - maximum(start, -margin)
                           : in.code.index(window.taps));
    }
    const Value divisor = pooling_.divisor != 0 ? in.code.builder().constant(pooling_.divisor, total.dtype())
                                                : cast(count, total.dtype());
    // A GPU's lanes share one division.
    return in.is_gpu ? total * (1 / divisor) : total / divisor;
  }

 private:
  Pooling pooling_;
};

}  // namespace

std::shared_ptr<const Routine> window_pool(const SpatialGeometry& geometry, const Pooling& pooling) {
  return std::make_shared<WindowPool>(geometry, pooling);
}

}  // namespace raddle::kernels
