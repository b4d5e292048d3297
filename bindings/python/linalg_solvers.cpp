#include <nanobind/stl/filesystem.h>

#include "choices.h"
#include "host_data.h"
#include "raddle/linalg.h"
#include "raddle/settings.h"

namespace raddle::python {
namespace {

constexpr Choices<linalg::QrMode, 2> qr_modes = {"mode", {"reduced", "complete"}};

/// Runs `work` without the GIL, and gives these members of its result as one of the named tuples of `_types`.
template <typename Work, typename... Members>
nb::object as_named_tuple(const char* type, const Work& work, Members... members) {
  const auto result = [&] {
    const ReleasedGil released;
    return work();
  }();
  return nb::module_::import_("raddle._types").attr(type)(result.*members...);
}

void def_with_tolerance(nb::module_& module, const char* name,
                        Tensor (*function)(const Tensor&, const std::optional<Operand>&),
                        const char* description) {
  module.def(
      name,
      [function](const Tensor& x, const std::optional<std::variant<Tensor, double>>& rtol) {
        return rtol ? std::visit([&](const auto& given) { return function(x, Operand(given)); }, *rtol)
                    : function(x, std::nullopt);
      },
      "x"_a, nb::kw_only(), "rtol"_a = nb::none(), without_gil, description);
}

void bind_factors(nb::module_& module) {
  using namespace linalg;
  module.def(
      "qr",
      [](const Tensor& x, const std::string& mode) {
        return as_named_tuple(
            "QRResult", [&] { return qr(x, {qr_modes.parse("qr", mode)}); }, &Qr::q, &Qr::r);
      },
      "x"_a, nb::kw_only(), "mode"_a = "reduced",
      nb::sig("def qr(x: raddle.Tensor, *, mode: str = 'reduced') -> raddle._types.QRResult"),
      "`Q` with orthonormal columns and a triangular `R`. In the mode 'complete', `Q` is square.");
  module.def(
      "lu",
      [](const Tensor& x) {
        return as_named_tuple(
            "LUResult", [&] { return lu(x); }, &Lu::p, &Lu::l, &Lu::u);
      },
      "x"_a, nb::sig("def lu(x: raddle.Tensor) -> raddle._types.LUResult"),
      "`x = P @ L @ U`, where `P` permutes and `L` has ones on its diagonal.");
  module.def(
      "slogdet",
      [](const Tensor& x) {
        return as_named_tuple(
            "SlogdetResult", [&] { return slogdet(x); }, &Slogdet::sign, &Slogdet::logabsdet);
      },
      "x"_a, nb::sig("def slogdet(x: raddle.Tensor) -> raddle._types.SlogdetResult"),
      "The determinant's sign, and the logarithm of its magnitude.");
  module.def(
      "cholesky", [](const Tensor& x, bool upper) { return cholesky(x, {upper}); }, "x"_a, nb::kw_only(),
      "upper"_a = false, without_gil,
      "The triangular factor of each positive definite matrix, from that triangle.");
  module.def("solve", &solve, "x1"_a, "x2"_a, without_gil,
             "The `x` with `x1 @ x == x2`, for matrices or one vector.");
  module.def("inv", &inv, "x"_a, without_gil, "The inverse of each matrix.");
  module.def("det", &det, "x"_a, without_gil, "The determinant of each matrix.");
}

void bind_spectra(nb::module_& module) {
  using namespace linalg;
  module.def(
      "eigh",
      [](const Tensor& x) {
        return as_named_tuple(
            "EighResult", [&] { return eigh(x); }, &Eigh::eigenvalues, &Eigh::eigenvectors);
      },
      "x"_a, nb::sig("def eigh(x: raddle.Tensor) -> raddle._types.EighResult"),
      "Ascending eigenvalues, and a column for each, from the lower triangle of Hermitian matrices.");
  module.def("eigvalsh", &eigvalsh, "x"_a, without_gil, "The eigenvalues of `eigh` alone.");
  module.def(
      "svd",
      [](const Tensor& x, bool full_matrices) {
        return as_named_tuple(
            "SVDResult", [&] { return svd(x, {full_matrices}); }, &Svd::u, &Svd::s, &Svd::vh);
      },
      "x"_a, nb::kw_only(), "full_matrices"_a = true,
      nb::sig("def svd(x: raddle.Tensor, *, full_matrices: bool = True) -> raddle._types.SVDResult"),
      "`x = U @ diag(S) @ Vh`, with `S` descending.");
  module.def("svdvals", &svdvals, "x"_a, without_gil, "The singular values alone.");
  module.def(
      "truncated_svd",
      [](const Tensor& x, std::optional<std::int64_t> max_rank, std::optional<double> cutoff) {
        return as_named_tuple(
            "TruncatedSVDResult",
            [&] {
              return truncated_svd(x, {max_rank, cutoff});
            },
            &TruncatedSvd::u, &TruncatedSvd::s, &TruncatedSvd::vh, &TruncatedSvd::discarded);
      },
      "x"_a, nb::kw_only(), "max_rank"_a = nb::none(), "cutoff"_a = nb::none(),
      nb::sig("def truncated_svd(x: raddle.Tensor, *, max_rank: int | None = None, cutoff: float | None = "
              "None) -> raddle._types.TruncatedSVDResult"),
      "The largest singular values with their vectors, and the share of the squared values that was "
      "discarded.\n\n"
      "It keeps at most `max_rank`, and no more than it takes to discard at most `cutoff`.");
  def_with_tolerance(module, "pinv", &pinv,
                     "The pseudo-inverse, without the singular values up to `rtol` times the largest.");
  def_with_tolerance(module, "matrix_rank", &matrix_rank,
                     "How many singular values are above `rtol` times the largest.");
}

}  // namespace

void bind_linalg_solvers(nb::module_& module, nb::module_& linalg_module) {
  const nb::exception<LinAlgError> error(linalg_module, "LinAlgError", PyExc_ValueError);
  bind_factors(linalg_module);
  bind_spectra(linalg_module);
  module.def(
      "set_lapack_library", [](const std::filesystem::path& path) { set_lapack_library(path.string()); },
      "path"_a, "Sets the LAPACK library, with 32-bit integers, for the CPU; '' looks for the system's.");
  module.def("lapack_library", &lapack_library,
             "Starts from RADDLE_LAPACK_LIBRARY, or else from the package scipy-openblas32.");
}

}  // namespace raddle::python
