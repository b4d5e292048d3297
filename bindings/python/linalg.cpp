#include "raddle/linalg.h"

#include <nanobind/stl/pair.h>

#include "bindings.h"

namespace raddle::python {
namespace {

Tensor contracted(const Tensor& a, const Tensor& b, const std::variant<int, std::pair<Shape, Shape>>& axes) {
  const auto* lists = std::get_if<std::pair<Shape, Shape>>(&axes);
  return lists != nullptr ? tensordot(a, b, lists->first, lists->second)
                          : tensordot(a, b, std::get<int>(axes));
}

Tensor norm_of_matrices(const Tensor& x, bool keepdims,
                        const std::optional<std::variant<double, std::string>>& ord) {
  linalg::MatrixNormOptions options{.keepdims = keepdims};
  if (const auto* number = ord ? std::get_if<double>(&*ord) : nullptr) {
    options.ord = *number;
  } else if (ord && std::get<std::string>(*ord) == "nuc") {
    options.nuclear = true;
  } else if (ord && std::get<std::string>(*ord) != "fro") {
    throw ValueError("matrix_norm: the order '" + std::get<std::string>(*ord) +
                     "' is not supported. Use 'fro', 'nuc', 1, -1, 2, -2, inf or -inf.");
  }
  return linalg::matrix_norm(x, options);
}

}  // namespace

void bind_linalg(nb::module_& module, nb::module_& linalg_module) {
  for (nb::module_* both : {&module, &linalg_module}) {
    both->def(
        "tensordot", &contracted, "x1"_a, "x2"_a, "axes"_a = 2, without_gil,
        "Sums products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes.");
    both->def("vecdot", &vecdot, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, without_gil,
              "The sum of `conj(x1) * x2` along an axis. The other axes broadcast.");
  }
  linalg_module.def("matmul", &matmul, "x1"_a, "x2"_a, without_gil, "`x1 @ x2`.");
  linalg_module.def("matrix_transpose", &matrix_transpose, "x"_a, without_gil,
                    "The view with the last two axes swapped.");
  linalg_module.def("cross", &linalg::cross, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1, without_gil,
                    "The cross product along an axis of size 3. The other axes broadcast.");
  linalg_module.def("outer", &linalg::outer, "x1"_a, "x2"_a, without_gil,
                    "The product of each element of one vector with each of the other.");
  linalg_module.def("diagonal", &linalg::diagonal, "x"_a, nb::kw_only(), "offset"_a = 0, without_gil,
                    "The view of each matrix's diagonal, above the main one if `offset` is positive.");
  linalg_module.def(
      "trace",
      [](const Tensor& x, std::int64_t offset, std::optional<DType> dtype) {
        return linalg::trace(x, {.offset = offset, .dtype = dtype});
      },
      "x"_a, nb::kw_only(), "offset"_a = 0, dtype_argument() = nb::none(), without_gil,
      "The sum of each matrix's diagonal.");
  linalg_module.def("matrix_power", &linalg::matrix_power, "x"_a, "n"_a, without_gil,
                    "The product of `n` copies of each square matrix, or of its inverse if `n` is negative.");
  linalg_module.def(
      "vector_norm",
      [](const Tensor& x, const std::optional<Shape>& axis, bool keepdims, double ord) {
        return linalg::vector_norm(x, to_axes(axis), {.ord = ord, .keepdims = keepdims});
      },
      "x"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, "ord"_a = 2, without_gil,
      "`sum(abs(x) ** ord) ** (1 / ord)` over any axes. It overflows only if the result does.\n\nThe order 0 "
      "counts what is not zero, and the infinities take the largest and the least magnitude.");
  linalg_module.def(
      "matrix_norm", &norm_of_matrices, "x"_a, nb::kw_only(), "keepdims"_a = false, "ord"_a.none() = "fro",
      without_gil,
      "The norm of each matrix.\n\nThe order is 'fro'; 1 or -1 for the largest or the least sum of "
      "a column's magnitudes; inf or -inf for a row's; 2 or -2 for the largest or the least singular value; "
      "or 'nuc' for their sum.");
}

}  // namespace raddle::python
