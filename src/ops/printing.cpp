#include <complex>

#include "ops/pointwise.h"
#include "raddle/indexing.h"
#include "raddle/manipulation.h"

namespace raddle {
namespace {

constexpr std::int64_t most_elements_in_full = 1000;
constexpr std::int64_t edge = 3;

std::vector<std::string> elements_of(const Tensor& x) {
  std::vector<std::string> out;
  const auto print_as = [&]<typename T>(T /*type*/, std::string_view pattern) {
    for (const T value : x.to_vector<T>()) out.push_back(text(pattern, value));
  };
  switch (kind_of(x.dtype())) {
    case DTypeKind::boolean: print_as(bool{}, "{}"); break;
    case DTypeKind::signed_integer: print_as(std::int64_t{}, "{}"); break;
    case DTypeKind::unsigned_integer: print_as(std::uint64_t{}, "{}"); break;
    case DTypeKind::floating: print_as(double{}, "{:.6g}"); break;
    case DTypeKind::complex:
      for (const std::complex<double> z : x.to_vector<std::complex<double>>())
        out.push_back(text("{:.6g}{:+.6g}j", z.real(), z.imag()));
      break;
  }
  return out;
}

void print_axis(std::string& out, const Shape& shape, std::uint64_t shortened, int axis,
                const std::string*& next) {
  if (axis == shape.size()) {
    out += *next++;
    return;
  }
  const std::string separator = axis == shape.size() - 1 ? ", " : ",\n" + std::string(axis + 8, ' ');
  out += '[';
  for (std::int64_t i = 0; i < shape[axis]; ++i) {
    if (i > 0) out += separator;
    if (i == edge && has_axis(shortened, axis)) out += "..." + separator;
    print_axis(out, shape, shortened, axis + 1, next);
  }
  out += ']';
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "Tensor()";
  const ops::OperationScope scope("to_string");
  const std::string details = text("dtype={}, device={}", tensor.dtype(), tensor.device().name());
  Tensor shown = tensor;
  std::uint64_t shortened = 0;
  std::vector<Index> front;
  for (int axis = 0; axis < tensor.ndim() && tensor.size() > most_elements_in_full; ++axis) {
    front.emplace_back(Slice{});
    if (tensor.shape(axis) <= 2 * edge) continue;
    std::vector<Index> head = front;
    std::vector<Index> tail = front;
    head.back() = Slice{.stop = edge};
    tail.back() = Slice{.start = -edge};
    shown = concat({slice(shown, head), slice(shown, tail)}, axis);
    shortened |= std::uint64_t{1} << axis;
  }
  if (shown.size() == 0 || shown.size() > 10 * most_elements_in_full) {
    return text("Tensor(shape={}, {})", tensor.shape(), details);
  }
  const std::vector<std::string> elements = elements_of(shown);
  const std::string* next = elements.data();
  std::string values;
  print_axis(values, shown.shape(), shortened, 0, next);
  return text("Tensor({}, {}{})", values, shortened != 0 ? text("shape={}, ", tensor.shape()) : "", details);
}

}  // namespace raddle
