// What follows from LU, Cholesky and QR factors.

#include "ops/linalg_matrices.h"
#include "ops/matmul_shapes.h"
#include "raddle/creation.h"
#include "raddle/dtype_info.h"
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
using ops::run_solver;

Tensor corner(const Tensor& x, std::int64_t rows, std::int64_t columns) {
  return slice(x, {ellipsis, Slice{.stop = rows}, Slice{.stop = columns}});
}

struct Elimination {
  explicit Elimination(const Tensor& x)
      : of(x), factors(of.columns_of(x)), pivots(of.reserve({of.rank()}, int32)) {
    run_solver(of.task(Decomposition::lu), {&factors, &pivots});
    factors = matrix_transpose(factors);
  }

  /// Its product is the determinant.
  Tensor signed_diagonal() const {
    Tensor elements = linalg::diagonal(factors);
    if (of.device != Device::cpu()) {
      // cuSOLVER multiplies by a pivot's reciprocal, which overflows once a singular matrix has dwindled
      // away.
      const Tensor has_vanished = (elements != 0) & (abs(elements) < finfo(elements.dtype()).smallest_normal);
      elements = where(any(has_vanished, -1, keep_dims) & ~isfinite(elements), 0, elements);
    }
    return where(pivots == fusion::positions({of.rank()}, int32, of.device) + 1, elements, -elements);
  }

  Matrices of;
  Tensor factors;
  Tensor pivots;
};

/// `b` broadcasts to the batch.
Tensor solve_each(const Matrices& of, const Tensor& a, const Tensor& b) {
  Tensor solution = of.columns_of(b);
  if (solution.size() == 0) return of.result(matrix_transpose(solution));
  if (b.shape(-1) > INT32_MAX)
    fail<ValueError>("solve: {} right-hand sides are too many at once.", b.shape(-1));
  Tensor factors = of.columns_of(a);
  Tensor pivots = of.reserve({of.n}, int32);
  run_solver(of.task(Decomposition::solve, static_cast<int>(b.shape(-1))), {&factors, &pivots, &solution},
             Failure::singular);
  return of.result(matrix_transpose(solution));
}

}  // namespace

Tensor cholesky(const Tensor& x, CholeskyOptions options) {
  const OperationScope scope("cholesky");
  const Matrices of = Matrices(x).require_square();
  // The transpose of the upper factor is the lower one of the transpose.
  Tensor factor = of.columns_of(options.upper ? matrix_transpose(x) : x);
  run_solver(of.task(Decomposition::cholesky), {&factor}, Failure::not_positive_definite);
  factor = of.result(triu(factor));
  return options.upper ? factor : matrix_transpose(factor);
}

Qr qr(const Tensor& x, QrOptions options) {
  const OperationScope scope("qr");
  const Matrices of(x);
  const int kept = options.mode == QrMode::complete ? of.m : of.rank();
  Tensor reflectors = of.columns_of(x);
  if (x.size() == 0)
    return {of.result(of.identities(of.m, kept)),
            of.result(corner(matrix_transpose(reflectors), kept, of.n))};
  Tensor factors = of.reserve({of.rank()}, of.dtype);
  run_solver(of.task(Decomposition::qr), {&reflectors, &factors});
  reflectors = matrix_transpose(reflectors);

  const Tensor used = corner(reflectors, of.m, of.rank());
  Tensor q = of.columns_of(
      kept == of.rank() ? used
                        : concat({used, zeros(of.shape({of.m, kept - of.rank()}), of.dtype, of.device)}, -1));
  kernels::SolverTask expansion = of.task(Decomposition::expand_q, of.rank());
  expansion.n = kept;
  run_solver(expansion, {&q, &factors});
  return {of.result(matrix_transpose(q)), of.result(triu(corner(reflectors, kept, of.n)))};
}

Lu lu(const Tensor& x) {
  const OperationScope scope("lu");
  const Elimination done(x);
  const Matrices& of = done.of;
  const Tensor rows = fusion::positions({of.m}, int32, of.device);
  const Tensor order = x.size() == 0
                           ? broadcast_to(rows, of.shape({of.m}))
                           : fusion::run(kernels::row_order_routine(element_count(of.batch), of.rank(), of.m),
                                         {&done.pivots, 1}, of.shape({of.m}), int32, of.device);
  return {of.result(astype(expand_dims(rows, 1) == expand_dims(order, -2), of.dtype)),
          of.result(tril(corner(done.factors, of.m, of.rank()), -1) + of.identities(of.m, of.rank())),
          of.result(triu(corner(done.factors, of.rank(), of.n)))};
}

Tensor solve(const Tensor& a, const Tensor& b) {
  const OperationScope scope("solve");
  Matrices of = Matrices(a, b.dtype()).require_square();
  if (b.ndim() == 0 || b.shape(b.ndim() == 1 ? 0 : -2) != of.n)
    fail<ValueError>("solve: matrices of shape {} need {} rows on the right, not the shape {}.", a.shape(),
                     of.n, b.shape());
  if (b.ndim() == 1) return squeeze(solve_each(of, a, expand_dims(b, 1)), -1);
  const std::optional<Shape> batch = try_broadcast(of.batch, Shape(std::span(b.shape()).first(b.ndim() - 2)));
  if (!batch) fail<ValueError>("solve: the batch axes of {} and {} do not broadcast.", a.shape(), b.shape());
  if (element_count(of.batch) != 1 || b.size() == 0) {
    of.batch = *batch;
    return solve_each(of, a, b);
  }
  // One matrix is factored once, for the columns of the whole batch.
  const Tensor columns = matrix_transpose(reshape(matrix_transpose(b), {-1, of.n}));
  return matrix_transpose(
      reshape(matrix_transpose(solve_each(of, a, columns)), ops::with_last(*batch, {b.shape(-1), of.n})));
}

Tensor inv(const Tensor& x) {
  const OperationScope scope("inv");
  const Matrices of = Matrices(x).require_square();
  return solve_each(of, x, of.identities(of.n, of.n));
}

Tensor det(const Tensor& x) {
  const OperationScope scope("det");
  const Matrices of = Matrices(x).require_square();
  const Tensor elements = Elimination(x).signed_diagonal();
  const Tensor product = prod(elements, -1);
  // Partial products may leave the range where the whole does not.
  const Tensor by_logarithms = prod(sign(elements), -1) * exp(sum(log(abs(elements)), -1));
  return of.result(where(isfinite(product) & (product != 0), product, by_logarithms));
}

Slogdet slogdet(const Tensor& x) {
  const OperationScope scope("slogdet");
  const Matrices of = Matrices(x).require_square();
  const Tensor elements = Elimination(x).signed_diagonal();
  return {of.result(prod(sign(elements), -1)), of.result(sum(log(abs(elements)), -1))};
}

}  // namespace raddle::linalg
