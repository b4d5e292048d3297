#pragma once

#include "kernels/routine.h"

// Dense decompositions, by LAPACK and cuSOLVER.

namespace raddle::kernels {

/// Each takes the arrays that are listed, and overwrites the first. Matrices are dense and column-major, and
/// `a` is m by n.
enum class Decomposition : std::uint8_t {
  lu,        ///< a, pivots (int32, from 1). A positive status means that it is singular.
  solve,     ///< a, pivots, b (n by `columns`), which becomes the solution. The status is as for `lu`.
  cholesky,  ///< a, of which only the lower triangle counts.
  qr,        ///< a, which becomes R above its reflectors; their factors.
  expand_q,  ///< a, whose first `columns` hold reflectors; their factors.
  eigh,      ///< a, of which only the lower triangle counts; the eigenvalues.
  svd,       ///< a with m >= n; the values; and if `has_vectors`, U (m by `columns`) and V or its adjoint.
};

struct SolverTask {
  Decomposition kind;
  DType dtype;
  std::int64_t batch;
  int m;
  int n;
  int columns = 0;
  bool has_vectors = true;

  int rank() const { return std::min(m, n); }
};

/// A task with its memory.
struct SolverCall : SolverTask {
  std::array<std::byte*, 4> arrays = {};
  std::int32_t* statuses = nullptr;  ///< One for each matrix, which is 0 for success.

  /// The same from one matrix on.
  SolverCall from(std::int64_t matrix) const;
  /// What one matrix takes of an array.
  std::int64_t bytes_of(int array) const;
};

class Solver {
 public:
  virtual ~Solver() = default;

  /// Throws DeviceError if the device has none, with a message that follows an operation's name.
  static Solver& of(const runtime::Backend& backend);

  virtual void run(const SolverCall& call, Launcher& launcher) = 0;
  /// Whether `svd` gives the adjoint of V.
  virtual bool gives_adjoint() const = 0;
  /// Whether `svd` of such a batch is much faster with a square U.
  virtual bool prefers_square_u(const SolverTask& /*task*/) const { return false; }
};

Solver& lapack_solver();
Solver& cusolver_for(const runtime::Backend& backend);

/// Its operands are the task's arrays, and its result the statuses.
std::shared_ptr<const Routine> solver_routine(const SolverTask& task);

/// From `[batch, count]` pivots to `[batch, rows]` int32: the row of the matrix that each row of the factors
/// is.
std::shared_ptr<const Routine> row_order_routine(std::int64_t batch, int count, int rows);

/// Its operands are 0-d bools, one for each failure. Its result is one int32, which raises the first that
/// holds.
std::shared_ptr<const Routine> verdict_routine(std::vector<Failure> failures);

}  // namespace raddle::kernels
