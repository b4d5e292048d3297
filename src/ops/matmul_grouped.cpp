// Products of many matrices at once.

#include "ops/matmul_grouped.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "kernels/matmul/grouped_gemm.h"
#include "kernels/matmul/operand_lines.h"
#include "kernels/matmul/ragged_gemm.h"
#include "ops/matmul_complex.h"
#include "ops/pointwise.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/matmul.h"

namespace raddle {
namespace {

using kernels::ContractionGeometry;
using ops::OperationScope;

/// The product's geometry, if it is too small to fill a GPU and can share a launch.
std::optional<ContractionGeometry> small_product(const Tensor& a, const Tensor& b) {
  constexpr std::int64_t most_results = 256 << 10;
  constexpr std::int64_t most_depth = 2048;
  const DType dtype = a.dtype();
  if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(0) || a.size() == 0 || b.size() == 0 ||
      a.shape(0) > most_results / b.shape(1) || a.shape(1) > most_depth || b.dtype() != dtype ||
      !(is_integer(dtype) || is_floating(dtype)) || is_float8(dtype) || b.device() != a.device() ||
      !kernels::groups_products(runtime::Backend::of(a.device()).capabilities()))
    return std::nullopt;
  const auto has_lines = [](const Tensor& x) { return x.strides()[0] == 1 || x.strides()[1] == 1; };
  if (!has_lines(a) || !has_lines(b)) return std::nullopt;
  return ContractionGeometry{.dtype = dtype,
                             .m = a.shape(0),
                             .n = b.shape(1),
                             .k = a.shape(1),
                             .a_strides = {0, 0, a.strides()[0], a.strides()[1]},
                             .b_strides = {0, 0, b.strides()[0], b.strides()[1]}};
}

/// Pairs that one kernel can multiply, waiting for their launch.
struct SharedLaunch {
  std::tuple<Device, DType, int, int> kind;
  std::vector<ContractionGeometry> products = {};
  std::vector<Tensor> operands = {};
  std::vector<Tensor*> results = {};

  void queue() {
    if (products.size() == 1) *results[0] = matmul(operands[0], operands[1]);
    if (products.size() > 1) {
      const Tensor first = operands[0];
      operands.resize(std::size_t{2} * kernels::most_grouped_products, first);
      const auto routine = kernels::grouped_gemm(products);
      const Tensor all =
          fusion::run(routine, operands, *routine->traits().epilogue_space, first.dtype(), first.device());
      std::int64_t offset = 0;
      for (std::size_t i = 0; i < products.size(); ++i) {
        *results[i] = fusion::view(all, {products[i].m, products[i].n}, {products[i].n, 1}, offset);
        offset += results[i]->size();
      }
    }
    *this = {kind};
  }
};

}  // namespace

Tensor ops::group_starts(const Tensor& sizes, std::int64_t rows, std::int64_t checked_extent) {
  constexpr std::int64_t most_rows = std::int64_t{1} << 30;
  const std::int64_t groups = sizes.size();
  if (rows > most_rows || (groups == 0 && rows > 0)) {
    fail<ValueError>("{}: cannot share {} rows among {} groups. It takes up to {} rows.",
                     OperationScope::name(), rows, groups, most_rows);
  }
  if (groups == 0) return zeros({1}, int32, sizes.device());
  return fusion::run(kernels::group_starts(groups, sizes.strides()[0], rows, checked_extent), {&sizes, 1},
                     {groups + 1}, int32, sizes.device());
}

bool ops::can_gather_rows(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() &&
         kernels::can_gather_rows(a.dtype(), a.shape(-1), runtime::Backend::of(a.device()).capabilities());
}

Tensor ops::ragged_product(const Tensor& a, const Tensor& b, const Tensor& starts, const Tensor& rows) {
  const DType dtype = result_type(a.dtype(), b.dtype());
  if (dtype == bool_)
    fail<TypeError>("{}: is not defined for bool. Cast to a number dtype with astype.",
                    OperationScope::name());
  const Shape shape = {rows.defined() ? rows.size() : a.shape(0), b.shape(2)};
  if (element_count(shape) == 0 || a.shape(1) == 0) return zeros(shape, dtype, a.device());
  if (is_complex(dtype)) {
    const DType part = real_dtype_of(dtype);
    return combine_part_products(a, b, [&](const Tensor& left, const Tensor& right) {
      return ragged_product(astype(left, part), astype(right, part), starts);
    });
  }

  // bfloat16 holds every 8-bit float.
  const DType multiplied = is_float8(dtype) ? bfloat16 : dtype;
  const auto promoted = [&](const Tensor& x) { return x.dtype() == multiplied ? x : astype(x, multiplied); };
  const std::array operands = {promoted(a), promoted(b), starts, rows};
  const Strides& left = operands[0].strides();
  const Strides& right = operands[1].strides();
  const kernels::ContractionGeometry geometry = {.dtype = multiplied,
                                                 .batches = {1, b.shape(0)},
                                                 .m = shape[0],
                                                 .n = shape[1],
                                                 .k = a.shape(1),
                                                 .a_strides = {0, 0, left[0], left[1]},
                                                 .b_strides = {0, right[0], right[1], right[2]}};
  return fusion::run(kernels::ragged_gemm(geometry, rows.defined()),
                     std::span(operands).first(rows.defined() ? 4 : 3), shape, dtype, a.device());
}

Tensor matvec(const Tensor& matrices, const Tensor& vectors) {
  const OperationScope scope("matvec");
  if (matrices.ndim() < 2 || vectors.ndim() < 1 || matrices.shape(-1) != vectors.shape(-1)) {
    fail<ValueError>("matvec: needs matrices [..., m, k] and vectors [..., k], not {} and {}.",
                     matrices.shape(), vectors.shape());
  }
  return squeeze(matmul(matrices, expand_dims(vectors, -1)), -1);
}

Tensor ragged_matmul(const Tensor& a, const Tensor& b, const Tensor& group_sizes) {
  const OperationScope scope("ragged_matmul");
  const char* name = OperationScope::name();
  if (a.ndim() != 2 || b.ndim() != 3 || a.shape(1) != b.shape(1) ||
      group_sizes.shape() != Shape{b.shape(0)}) {
    fail<ValueError>("{}: needs a [m, k], b [groups, k, n] and group_sizes [groups], not {}, {} and {}.",
                     name, a.shape(), b.shape(), group_sizes.shape());
  }
  if (!is_integer(group_sizes.dtype()))
    fail<TypeError>("{}: group_sizes must be integers, not {}.", name, group_sizes.dtype());
  return ops::ragged_product(a, b, ops::group_starts(group_sizes, a.shape(0), a.shape(0)));
}

std::vector<Tensor> grouped_matmul(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  const OperationScope scope("grouped_matmul");
  if (a.size() != b.size())
    fail<ValueError>("grouped_matmul: has {} left operands and {} right ones. Give pairs.", a.size(),
                     b.size());
  std::vector<Tensor> products(a.size());
  std::vector<SharedLaunch> launches;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const std::optional<ContractionGeometry> product = small_product(a[i], b[i]);
    if (!product) {
      products[i] = matmul(a[i], b[i]);
      continue;
    }
    const int size = size_of(product->dtype);
    const std::tuple kind(a[i].device(), product->dtype,
                          kernels::OperandLines(*product, 0, fusion::offset_of(a[i]) * size).kind(),
                          kernels::OperandLines(*product, 1, fusion::offset_of(b[i]) * size).kind());
    auto launch = std::find_if(launches.begin(), launches.end(),
                               [&](const SharedLaunch& other) { return other.kind == kind; });
    if (launch == launches.end()) launch = launches.insert(launch, {kind});
    launch->products.push_back(*product);
    launch->operands.insert(launch->operands.end(), {a[i], b[i]});
    launch->results.push_back(&products[i]);
    if (launch->products.size() == kernels::most_grouped_products) launch->queue();
  }
  for (SharedLaunch& launch : launches) launch.queue();
  return products;
}

}  // namespace raddle
