#include "raddle/creation.h"

#include <cmath>
#include <cstring>

#include "ops/pointwise.h"
#include "raddle/dtype_info.h"
#include "raddle/elementwise.h"

namespace raddle {
namespace {

using ops::OperationScope;

/// Each element's column less its row.
Tensor diagonal_numbers(std::int64_t rows, std::int64_t columns, Device device) {
  const DType whole = fusion::integers_for(-rows, columns);
  return fusion::positions({columns}, whole, device) - fusion::positions({rows, 1}, whole, device);
}

Tensor triangle(const char* name, const Tensor& x, std::int64_t k,
                Tensor (*keeps)(const Operand&, const Operand&)) {
  const OperationScope scope(name);
  if (x.ndim() < 2) fail<ValueError>("{}: needs at least two axes, but the shape is {}.", name, x.shape());
  return where(keeps(diagonal_numbers(x.shape(-2), x.shape(-1), x.device()), k), x, false);
}

/// `start + i * step`, worked out in float64 so that each element is the nearest to its exact value.
struct Ramp {
  double start;
  double step;
  std::int64_t count;
  std::optional<double> last = {};  ///< Replaces the last element.
};

/// For a device with no float64, which so gets the same bits as any other.
Tensor uploaded_ramp(const Ramp& line, DType dtype, Device device) {
  constexpr std::int64_t chunk = 1 << 18;
  Tensor x = fusion::allocate({line.count}, dtype, device);
  const int size = size_of(dtype);
  std::vector<std::byte> bytes(std::min(chunk, line.count) * size);
  for (std::int64_t first = 0; first < line.count; first += chunk) {
    const std::int64_t stop = std::min(first + chunk, line.count);
    for (std::int64_t i = first; i < stop; ++i) {
      const double value = static_cast<double>(i) * line.step + line.start;
      const std::uint64_t bits = to_bits(i == line.count - 1 ? line.last.value_or(value) : value, dtype);
      std::memcpy(&bytes[(i - first) * size], &bits, size);
    }
    fusion::upload(x, first, bytes.data(), stop - first);
  }
  return x;
}

Tensor ramp(const Ramp& line, DType dtype, Device device) {
  if (!device.supports(float64)) return astype(uploaded_ramp(line, real_dtype_of(dtype), device), dtype);
  const Tensor index = fusion::positions({line.count}, fusion::integers_for(0, line.count), device);
  const Tensor values = astype(index, float64) * line.step + line.start;
  return astype(line.last ? where(index == line.count - 1, *line.last, values) : values, dtype);
}

}  // namespace

Tensor asarray(const void* data, const Shape& shape, DType dtype, Device device) {
  const OperationScope scope("asarray");
  Tensor x = fusion::allocate(shape, dtype, device);
  if (x.size() == 0) return x;
  if (data == nullptr)
    fail<ValueError>("{}: the pointer is null, but the shape is {}.", OperationScope::name(), shape);
  fusion::upload(x, 0, data, x.size());
  return x;
}

Tensor asarray(const void* data, std::int64_t count, const Shape& shape, DType dtype, Device device) {
  if (validate_shape("asarray", shape) != count) {
    fail<ValueError>("asarray: shape {} takes {} values, but {} were given.", shape, element_count(shape),
                     count);
  }
  return asarray(data, shape, dtype, device);
}

Tensor full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device) {
  const OperationScope scope("full");
  return ops::fill(value, shape, dtype.value_or(ops::default_dtype(value)), device);
}

Tensor zeros(const Shape& shape, DType dtype, Device device) {
  const OperationScope scope("zeros");
  return full(shape, 0, dtype, device);
}

Tensor ones(const Shape& shape, DType dtype, Device device) {
  const OperationScope scope("ones");
  return full(shape, 1, dtype, device);
}

Tensor empty(const Shape& shape, DType dtype, Device device) {
  const OperationScope scope("empty");
  return fusion::allocate(shape, dtype, device);
}

Tensor full_like(const Tensor& x, Scalar value) { return full(x.shape(), value, x.dtype(), x.device()); }
Tensor zeros_like(const Tensor& x) { return zeros(x.shape(), x.dtype(), x.device()); }
Tensor ones_like(const Tensor& x) { return ones(x.shape(), x.dtype(), x.device()); }
Tensor empty_like(const Tensor& x) { return empty(x.shape(), x.dtype(), x.device()); }

Tensor arange(Scalar start, Scalar stop, Scalar step, std::optional<DType> dtype, Device device) {
  constexpr double most_elements = 0x1p58;
  const OperationScope scope("arange");
  for (const Scalar bound : {start, stop, step}) {
    if (bound.kind() == DTypeKind::complex) fail<TypeError>("arange: takes real numbers. Use linspace.");
  }
  const auto is_float = [](Scalar value) { return value.kind() == DTypeKind::floating; };
  const bool is_whole = !is_float(start) && !is_float(stop) && !is_float(step);
  const double steps = (stop.as<double>() - start.as<double>()) / step.as<double>();
  if (step.as<double>() == 0 || !(steps < most_elements)) {
    fail<ValueError>("arange: from {} to {} in steps of {} never ends.", start.as<double>(),
                     stop.as<double>(), step.as<double>());
  }
  if (!is_whole) {
    const auto count = static_cast<std::int64_t>(std::ceil(std::max(steps, 0.0)));
    return ramp({start.as<double>(), step.as<double>(), count}, dtype.value_or(float32), device);
  }
  // Exact even where float64 is not.
  const bool rises = step.as<double>() > 0;
  const auto [low, high] = rises ? std::pair(start, stop) : std::pair(stop, start);
  const auto stride = rises ? step.as<std::uint64_t>() : 0 - step.as<std::uint64_t>();
  std::int64_t count = 0;
  // Rounding keeps the order, and numbers that round alike have one sign.
  if (low.as<double>() == high.as<double>() ? low.as<std::uint64_t>() < high.as<std::uint64_t>()
                                            : low.as<double>() < high.as<double>()) {
    count = static_cast<std::int64_t>((high.as<std::uint64_t>() - low.as<std::uint64_t>() - 1) / stride + 1);
  }
  // Products may wrap: the sum is right as long as it fits.
  const bool is_narrow =
      dtype.value_or(int64) != int64 && low.as<double>() >= -0x1p31 && high.as<double>() < 0x1p31;
  const DType whole = is_narrow ? int32 : int64;
  const auto wrapped = [&](Scalar value) { return from_bits(to_bits(value, whole), whole); };
  return astype(fusion::positions({count}, whole, device) * wrapped(step) + wrapped(start),
                dtype.value_or(int64));
}

Tensor arange(Scalar stop, std::optional<DType> dtype, Device device) {
  return arange(0, stop, 1, dtype, device);
}

Tensor linspace(Scalar start, Scalar stop, std::int64_t num, std::optional<DType> dtype, Device device,
                LinspaceOptions options) {
  const OperationScope scope("linspace");
  validate_shape("linspace", {num});
  const DType natural = result_type(result_type(float32, start), stop);
  const DType chosen = dtype.value_or(natural);
  if (is_complex(natural) && !is_complex(chosen))
    fail<TypeError>("linspace: complex ends do not fit {}. Use a complex dtype.", chosen);
  const std::int64_t intervals = options.endpoint ? num - 1 : num;
  const auto between = [&](double first, double last) {
    if (intervals <= 0) return ramp({first, 0, num, first}, real_dtype_of(chosen), device);
    const double step = (last - first) / static_cast<double>(intervals);
    return ramp({first, step, num, options.endpoint ? std::optional(last) : std::nullopt},
                real_dtype_of(chosen), device);
  };
  Tensor line = between(start.as<double>(), stop.as<double>());
  if (!is_complex(chosen)) return line;
  return fusion::make_complex(line, between(start.imag(), stop.imag()), chosen, {num}, device);
}

Tensor eye(std::int64_t rows, std::int64_t columns, std::int64_t k, DType dtype, Device device) {
  const OperationScope scope("eye");
  validate_shape("eye", {rows, columns});
  return astype(diagonal_numbers(rows, columns, device) == k, dtype);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshIndexing indexing) {
  const int rank = static_cast<int>(vectors.size());
  const auto axis_of = [&](int i) { return indexing == MeshIndexing::xy && rank > 1 && i < 2 ? 1 - i : i; };
  Shape shape = Shape::filled(rank, 1);
  for (int i = 0; i < rank; ++i) {
    if (vectors[i].ndim() != 1)
      fail<ValueError>("meshgrid: needs vectors, not the shape {}. Reshape it.", vectors[i].shape());
    shape[axis_of(i)] = vectors[i].size();
  }
  validate_shape("meshgrid", shape);
  std::vector<Tensor> grids(rank);
  for (int i = 0; i < rank; ++i) {
    Strides strides = Strides::filled(rank, 0);
    strides[axis_of(i)] = vectors[i].strides()[0];
    grids[i] = fusion::view(vectors[i], shape, std::move(strides), fusion::offset_of(vectors[i]));
  }
  return grids;
}

Tensor tril(const Tensor& x, std::int64_t k) { return triangle("tril", x, k, less_equal); }
Tensor triu(const Tensor& x, std::int64_t k) { return triangle("triu", x, k, greater_equal); }

}  // namespace raddle
