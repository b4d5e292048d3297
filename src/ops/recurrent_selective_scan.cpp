#include <span>
#include <vector>

#include "kernels/recurrent/selective_scan.h"
#include "ops/recurrent.h"
#include "raddle/activation.h"
#include "raddle/indexing.h"
#include "raddle/reduction.h"

namespace raddle::recurrent {
namespace {

using kernels::SelectiveGeometry;
using ops::OperationScope;
using ops::require_parameter;

/// Returns the number of groups. `x` has `rank` axes, of which a third is time.
std::int64_t check(const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b, const Tensor& c,
                   const SelectiveScanOptions& options, int rank) {
  const char* name = OperationScope::name();
  require_floats({&x, &delta, &a, &b, &c});
  if (x.ndim() != rank || a.ndim() != 2) {
    fail<ValueError>("{}: x must be [batch, channels{}] and a [channels, states], not {} and {}.", name,
                     rank == 3 ? ", length" : "", x.shape(), a.shape());
  }
  const std::int64_t channels = x.shape(1);
  const std::int64_t groups = b.ndim() > rank ? b.shape(1) : 1;
  if (groups == 0 || channels % groups != 0)
    fail<ValueError>("{}: the groups of b, {}, must divide the channels of x, {}.", name, b.shape(),
                     x.shape());
  Shape projection = x.shape();
  projection[1] = a.shape(1);
  if (b.ndim() > rank) projection.insert(1, groups);
  require_parameter("delta", delta, x.shape(), x);
  require_parameter("a", a, {channels, a.shape(1)}, x);
  require_parameter("b", b, projection, x);
  require_parameter("c", c, projection, x);
  require_parameter("d", options.d, {channels}, x);
  require_parameter("z", options.z, x.shape(), x);
  require_parameter("delta_bias", options.delta_bias, {channels}, x);
  require_parameter("initial_state", options.initial_state, {x.shape(0), channels, a.shape(1)}, x);
  return groups;
}

// In these two, the channels are the last axis.
Tensor step_sizes(const Tensor& delta, const SelectiveScanOptions& options, DType wide) {
  if (!options.delta_bias.defined() && !options.delta_softplus) return delta;
  Tensor sizes = in_dtype(delta, wide);
  if (options.delta_bias.defined()) sizes = sizes + options.delta_bias;
  return options.delta_softplus ? nn::softplus(sizes) : sizes;
}

Tensor finish(Tensor y, const Tensor& x, const Tensor& d, const Tensor& z) {
  if (d.defined()) y = y + in_dtype(x, y.dtype()) * d;
  if (z.defined()) y = y * nn::silu(in_dtype(z, y.dtype()));
  return in_dtype(y, x.dtype());
}

/// Its state is `[batch, states, channels]`, and is reserved memory until `written_by`.
Result scan(const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b, const Tensor& c,
            Tensor initial) {
  SelectiveGeometry geometry{.batch = x.shape(0),
                             .length = x.shape(1),
                             .channels = x.shape(2),
                             .groups = b.shape(1),
                             .states = a.shape(1),
                             .strides = {leading_strides(x), leading_strides(delta)}};
  const Device device = x.device();
  geometry.part_length =
      kernels::selective_part_length(geometry, runtime::Backend::of(device).capabilities());
  if (geometry.parts() > 1) {
    SelectiveGeometry first_pass = geometry;
    first_pass.summarizes = true;
    const Shape shape = {geometry.batch, geometry.parts(), geometry.states * geometry.channels};
    const Tensor sums = fusion::reserve(shape, a.dtype(), device);
    const Tensor factors = fusion::run(kernels::selective_scan_routine(first_pass),
                                       std::array{x, delta, a, b, sums}, shape, a.dtype(), device);
    initial = starts_of_parts(factors, fusion::written_by(factors, sums), initial);
  }
  const Tensor last =
      fusion::reserve({geometry.batch, geometry.states, geometry.channels}, a.dtype(), device);
  const std::array operands = {x, delta, a, b, last, c, initial};
  return {fusion::run(kernels::selective_scan_routine(geometry),
                      std::span(operands).first(initial.defined() ? 7 : 6), x.shape(), a.dtype(), device),
          last};
}

}  // namespace

Result selective_scan(const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b, const Tensor& c,
                      const SelectiveScanOptions& options) {
  const OperationScope scope("selective_scan");
  check(x, delta, a, b, c, options, 3);
  const DType wide = accumulator_of(x.dtype());
  const Tensor& initial = options.initial_state;
  const Shape state_shape = {x.shape(0), x.shape(1), a.shape(1)};
  if (x.size() == 0) return without_steps(x.shape(), state_shape, initial, x.dtype(), x.device());

  // The kernels run across channels, which is also how the projections before and after them lie.
  const Tensor inputs = with_runs(matrix_transpose(x));
  const Tensor sizes = with_runs(step_sizes(matrix_transpose(delta), options, wide));
  const Tensor gate = options.z.defined() ? with_runs(matrix_transpose(options.z)) : Tensor();
  Tensor y = a.shape(1) == 0 ? zeros(inputs.shape(), wide, x.device()) : Tensor();
  const bool is_gpu = runtime::Backend::of(x.device()).capabilities().is_gpu();
  std::vector<Tensor> states;
  for (std::int64_t first = 0; first < a.shape(1); first += kernels::most_selective_states) {
    const auto some_states = [&](const Tensor& all) {
      return slice(all, {ellipsis, Slice{first, first + kernels::most_selective_states}});
    };
    const auto widened = [&](const Tensor& values) { return contiguous(in_dtype(values, wide)); };
    // A GPU's workgroup casts each entry once for all its channels, which saves a launch.
    const auto projection = [&](const Tensor& given) {
      const Tensor own = some_states(matrix_transpose(given.ndim() == 3 ? expand_dims(given, 1) : given));
      return is_gpu ? contiguous(own) : widened(own);
    };
    const Tensor rates = widened(some_states(a));
    const Tensor writes = projection(b);
    const Tensor reads = projection(c);
    const Result part = scan(inputs, sizes, rates, writes, reads,
                             initial.defined() ? widened(matrix_transpose(some_states(initial))) : Tensor());
    y = y.defined() ? y + part.output : part.output;
    states.push_back(part.state);
  }
  y = finish(y, inputs, options.d, gate);
  // Waiting on the finished output leaves the scan's own result out of memory.
  for (Tensor& state : states) state = fusion::written_by(y, state);
  if (states.empty()) return {matrix_transpose(y), zeros(state_shape, wide, x.device())};
  return {matrix_transpose(y), matrix_transpose(states.size() == 1 ? states[0] : concat(states, 1))};
}

Result selective_scan_step(const Tensor& x, const Tensor& delta, const Tensor& a, const Tensor& b,
                           const Tensor& c, const SelectiveScanOptions& options) {
  const OperationScope scope("selective_scan_step");
  const std::int64_t groups = check(x, delta, a, b, c, options, 2);
  // A CPU wants its vectors across channels. A GPU does better with the composition, which is one launch.
  if (!runtime::Backend::of(x.device()).capabilities().is_gpu()) {
    const auto timed = [](const Tensor& given) { return expand_dims(given, -1); };
    SelectiveScanOptions one_time = options;
    if (options.z.defined()) one_time.z = timed(options.z);
    const Result result = selective_scan(timed(x), timed(delta), a, timed(b), timed(c), one_time);
    return {squeeze(result.output, -1), result.state};
  }
  const DType wide = accumulator_of(x.dtype());
  const std::int64_t batch = x.shape(0);
  const std::int64_t run = x.shape(1) / groups;
  const std::int64_t states = a.shape(1);

  const Shape shape = {batch, groups, run, states};
  const Tensor sizes = reshape(in_dtype(step_sizes(delta, options, wide), wide), {batch, groups, run, 1});
  Tensor state = sizes * reshape(x, sizes.shape()) * reshape(b, {batch, groups, 1, states});
  if (options.initial_state.defined())
    state = exp(sizes * reshape(a, {groups, run, states})) * reshape(options.initial_state, shape) + state;
  state = in_dtype(state, wide);
  const Tensor y = reshape(sum(state * reshape(c, {batch, groups, 1, states}), -1), x.shape());
  return {finish(y, x, options.d, options.z), reshape(state, {batch, x.shape(1), states})};
}

}  // namespace raddle::recurrent
