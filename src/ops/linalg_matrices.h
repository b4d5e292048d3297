#pragma once

#include "kernels/linalg/solver.h"
#include "ops/pointwise.h"

namespace raddle::ops {

/// A batch of matrices on its way through a solver.
class Matrices {
 public:
  /// Throws unless `x` has two axes or more, and its device a solver. `beside` is promoted with its dtype.
  explicit Matrices(const Tensor& x, std::optional<DType> beside = {});

  const Matrices& require_square() const;

  kernels::SolverTask task(kernels::Decomposition kind, int columns = 0) const {
    return {kind, dtype, element_count(batch), m, n, columns};
  }
  /// The batch, and then `sizes`.
  Shape shape(std::initializer_list<std::int64_t> sizes) const;
  int rank() const { return std::min(m, n); }

  /// The transposes of the matrices `x`, in memory of their own: as a solver takes them, and overwrites them.
  Tensor columns_of(const Tensor& x) const;
  Tensor reserve(std::initializer_list<std::int64_t> sizes, DType element) const;
  Tensor identities(std::int64_t rows, std::int64_t columns) const;
  /// `x` as the caller gets it: rounded, if the input had fewer bits than the solver.
  Tensor result(const Tensor& x) const;

  Shape batch;
  int m;
  int n;
  DType dtype;  ///< That the solver works in.
  Device device;
  const kernels::Solver* solver;

 private:
  DType given_;
};

/// A condition under which reading a result throws.
struct Check {
  kernels::Failure failure;
  Tensor holds;
};

/// Runs the task, unless `arrays[0]` is empty, and rebinds each array to what the solver has left in it. With
/// `on_status`, they throw that if a status is not 0.
void run_solver(const kernels::SolverTask& task, std::initializer_list<Tensor*> arrays,
                kernels::Failure on_status = kernels::Failure::none, const std::optional<Check>& first = {});

Tensor adjoint(const Tensor& x);

}  // namespace raddle::ops
