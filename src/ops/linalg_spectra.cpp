// Eigenvalues and singular values, and what follows from them.

#include <algorithm>
#include <limits>

#include "ops/linalg_matrices.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/indexing.h"
#include "raddle/linalg.h"
#include "raddle/reduction.h"

namespace raddle::linalg {
namespace {

using kernels::Decomposition;
using kernels::Failure;
using ops::Matrices;
using ops::OperationScope;

/// Some LAPACKs never return from NaN, and some end the process. So it gets zeros, and the results throw.
struct FiniteColumns {
  FiniteColumns(const Matrices& of, const Tensor& x) {
    const Tensor values = astype(x, of.dtype);
    columns = of.columns_of(where(isfinite(values), values, 0));
    check = {Failure::not_finite, logical_not(all(isfinite(values)))};
  }

  Tensor columns;
  ops::Check check;
};

Eigh diagonalize(const Tensor& x, bool has_vectors) {
  const Matrices of = Matrices(x).require_square();
  FiniteColumns input(of, tril(x));
  Tensor values = of.reserve({of.n}, real_dtype_of(of.dtype));
  kernels::SolverTask task = of.task(Decomposition::eigh);
  task.has_vectors = has_vectors;
  run_solver(task, {&input.columns, &values}, Failure::unconverged, input.check);
  return {of.result(values), of.result(matrix_transpose(input.columns))};
}

enum class Vectors : std::uint8_t { none, thin, full };

/// In the solver's dtype.
Svd decompose(const Matrices& of, const Tensor& x, Vectors vectors) {
  if (of.m < of.n) {
    const Tensor tall = matrix_transpose(x);
    const auto [u, s, vh] = decompose(Matrices(tall), tall, vectors);
    return vectors == Vectors::none ? Svd{{}, s, {}} : Svd{matrix_transpose(vh), s, matrix_transpose(u)};
  }
  const int kept = vectors == Vectors::full ? of.m : of.n;
  Tensor s = of.reserve({of.n}, real_dtype_of(of.dtype));
  if (x.size() == 0) return {of.identities(of.m, kept), s, of.identities(of.n, of.n)};
  FiniteColumns input(of, x);
  kernels::SolverTask task = of.task(Decomposition::svd, kept);
  if (vectors == Vectors::none) {
    task.has_vectors = false;
    run_solver(task, {&input.columns, &s}, Failure::unconverged, input.check);
    return {{}, s, {}};
  }
  if (of.solver->prefers_square_u(task)) task.columns = of.m;
  Tensor u = of.reserve({task.columns, of.m}, of.dtype);
  Tensor v = of.reserve({of.n, of.n}, of.dtype);
  run_solver(task, {&input.columns, &s, &u, &v}, Failure::unconverged, input.check);
  v = matrix_transpose(v);
  return {slice(matrix_transpose(u), {ellipsis, Slice{.stop = kept}}), s,
          of.solver->gives_adjoint() ? v : ops::adjoint(v)};
}

/// The least rank at which no matrix drops more than `cutoff`.
std::int64_t rank_within(const Tensor& s, double cutoff) {
  const std::vector<double> values = s.to_vector<double>();
  const std::int64_t count = s.shape(-1);
  std::int64_t needed = std::min<std::int64_t>(count, 1);
  for (auto row = values.begin(); row != values.end(); row += count) {
    if (row[0] == 0) continue;
    const auto weight = [&](std::int64_t i) { return (row[i] / row[0]) * (row[i] / row[0]); };
    double allowed = 0;
    for (std::int64_t i = 0; i < count; ++i) allowed += cutoff * weight(i);
    std::int64_t rank = count;
    for (double dropped = 0; rank > needed && (dropped += weight(rank - 1)) <= allowed;) --rank;
    needed = rank;
  }
  return needed;
}

/// Which singular values count.
Tensor are_significant(const Matrices& of, const Tensor& s, const std::optional<Operand>& rtol) {
  const double epsilon = s.dtype() == float64 ? 0x1p-52 : 0x1p-23;
  const Tensor largest = slice(s, {ellipsis, Slice{.stop = 1}});
  if (!rtol) return s > largest * (std::max(of.m, of.n) * epsilon);
  return s > (rtol->tensor() != nullptr ? largest * expand_dims(*rtol->tensor(), -1) : largest * *rtol);
}

}  // namespace

Eigh eigh(const Tensor& x) {
  const OperationScope scope("eigh");
  return diagonalize(x, true);
}

Tensor eigvalsh(const Tensor& x) {
  const OperationScope scope("eigvalsh");
  return diagonalize(x, false).eigenvalues;
}

Svd svd(const Tensor& x, SvdOptions options) {
  const OperationScope scope("svd");
  const Matrices of(x);
  const auto [u, s, vh] = decompose(of, x, options.full_matrices ? Vectors::full : Vectors::thin);
  return {of.result(u), of.result(s), of.result(vh)};
}

Tensor svdvals(const Tensor& x) {
  const OperationScope scope("svdvals");
  const Matrices of(x);
  return of.result(decompose(of, x, Vectors::none).s);
}

TruncatedSvd truncated_svd(const Tensor& x, TruncationOptions options) {
  const OperationScope scope("truncated_svd");
  if (options.max_rank && *options.max_rank < 1)
    fail<ValueError>("truncated_svd: max_rank must be at least 1, not {}.", *options.max_rank);
  if (options.cutoff && !(*options.cutoff >= 0))
    fail<ValueError>("truncated_svd: cutoff must be 0 or more, not {}.", *options.cutoff);
  const Matrices of(x);
  const auto [u, s, vh] = decompose(of, x, Vectors::thin);
  const std::int64_t rank = std::min(options.cutoff ? rank_within(s, *options.cutoff) : of.rank(),
                                     options.max_rank.value_or(of.rank()));
  const Slice kept = {.stop = rank};
  const Tensor whole = vector_norm(s, -1);
  const Tensor share =
      where(whole > 0, square(vector_norm(slice(s, {ellipsis, Slice{rank}}), -1) / whole), 0);
  // Copies, so that the dropped vectors' memory can go.
  const auto own = [&](const Tensor& part) { return of.result(rank < of.rank() ? copy(part) : part); };
  return {own(slice(u, {ellipsis, kept})), own(slice(s, {ellipsis, kept})),
          own(slice(vh, {ellipsis, kept, Slice{}})), of.result(share)};
}

Tensor pinv(const Tensor& x, const std::optional<Operand>& rtol) {
  const OperationScope scope("pinv");
  const Matrices of(x);
  const auto [u, s, vh] = decompose(of, x, Vectors::thin);
  const Tensor inverses = where(are_significant(of, s, rtol), reciprocal(s), 0);
  return of.result(ops::adjoint(matmul(u * expand_dims(inverses, -2), vh)));
}

Tensor matrix_rank(const Tensor& x, const std::optional<Operand>& rtol) {
  const OperationScope scope("matrix_rank");
  const Matrices of(x);
  return sum(are_significant(of, decompose(of, x, Vectors::none).s, rtol), -1);
}

}  // namespace raddle::linalg
