#include "ops/linalg_matrices.h"

#include "ops/matmul_shapes.h"
#include "raddle/complex.h"
#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/reduction.h"

namespace raddle::ops {
namespace {

using kernels::Decomposition;

/// The libraries count a matrix's elements, and their workspaces, in 32 bits.
void require_countable(double elements) {
  if (elements <= INT32_MAX) return;
  fail<ValueError>("{}: the matrices are too large for a solver that counts in 32 bits.",
                   OperationScope::name());
}

}  // namespace

Matrices::Matrices(const Tensor& x, std::optional<DType> beside) : device(x.device()) {
  const char* name = OperationScope::name();
  if (x.ndim() < 2) fail<ValueError>("{}: needs at least two axes, but the shape is {}.", name, x.shape());
  require_countable(static_cast<double>(std::max(x.shape(-2), x.shape(-1))));
  batch = Shape(std::span(x.shape()).first(x.ndim() - 2));
  m = static_cast<int>(x.shape(-2));
  n = static_cast<int>(x.shape(-1));
  given_ = result_type(x.dtype(), beside.value_or(x.dtype()));
  if (!is_complex(given_)) given_ = floating_dtype(given_);
  dtype = accumulator_of(given_);
  try {
    solver = &kernels::Solver::of(runtime::Backend::of(device));
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}: {}", name, error.what());
  }
}

const Matrices& Matrices::require_square() const {
  if (m != n)
    fail<ValueError>("{}: needs square matrices, not the shape {}.", OperationScope::name(), shape({m, n}));
  return *this;
}

Shape Matrices::shape(std::initializer_list<std::int64_t> sizes) const { return with_last(batch, sizes); }

Tensor Matrices::columns_of(const Tensor& x) const {
  return fill(matrix_transpose(x), shape({x.shape(-1), x.shape(-2)}), dtype, device);
}

Tensor Matrices::reserve(std::initializer_list<std::int64_t> sizes, DType element) const {
  return fusion::reserve(shape(sizes), element, device);
}

Tensor Matrices::identities(std::int64_t rows, std::int64_t columns) const {
  return broadcast_to(eye(rows, columns, 0, dtype, device), shape({rows, columns}));
}

Tensor Matrices::result(const Tensor& x) const { return given_ == dtype ? x : astype(x, given_); }

void run_solver(const kernels::SolverTask& task, std::initializer_list<Tensor*> arrays,
                kernels::Failure on_status, const std::optional<Check>& first) {
  std::vector<Tensor> operands;
  for (const Tensor* array : arrays) operands.push_back(*array);
  if (operands[0].size() == 0) return;
  const double elements = static_cast<double>(task.m) * std::max(task.n, task.columns);
  const bool iterates = task.kind == Decomposition::eigh || task.kind == Decomposition::svd;
  require_countable(iterates && task.has_vectors ? 2 * elements + 5.0 * task.n * (task.n + 2) : elements);

  const Device device = operands[0].device();
  Tensor writer = fusion::run(kernels::solver_routine(task), operands, {task.batch}, int32, device);
  if (on_status != kernels::Failure::none) {
    std::vector failures = {on_status};
    std::vector conditions = {any(writer)};
    if (first) {
      failures.insert(failures.begin(), first->failure);
      conditions.insert(conditions.begin(), first->holds);
    }
    writer = fusion::run(kernels::verdict_routine(std::move(failures)), conditions, {1}, int32, device);
  }
  for (Tensor* array : arrays) *array = fusion::written_by(writer, *array);
}

Tensor adjoint(const Tensor& x) { return matrix_transpose(is_complex(x.dtype()) ? conj(x) : x); }

}  // namespace raddle::ops
