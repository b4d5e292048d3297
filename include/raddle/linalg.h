#pragma once

#include <cstdint>
#include <optional>

#include "raddle/manipulation.h"
#include "raddle/matmul.h"
#include "raddle/tensor.h"

namespace raddle {

/// Sums products over the last `axes` axes of `a` and the first of `b`.
RADDLE_API Tensor tensordot(const Tensor& a, const Tensor& b, int axes = 2);
/// The same over these pairs of axes. The result has the other axes of `a`, then those of `b`.
RADDLE_API Tensor tensordot(const Tensor& a, const Tensor& b, const Shape& a_axes, const Shape& b_axes);

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
RADDLE_API Tensor vecdot(const Tensor& a, const Tensor& b, int axis = -1);

/// A matrix is the last two axes, and any others are a batch.
namespace linalg {

using raddle::matmul;
using raddle::matrix_transpose;
using raddle::tensordot;
using raddle::vecdot;

/// The cross product along an axis of size 3 in each. The other axes broadcast.
RADDLE_API Tensor cross(const Tensor& a, const Tensor& b, int axis = -1);
/// The product of each element of the vector `a` with each of the vector `b`.
RADDLE_API Tensor outer(const Tensor& a, const Tensor& b);
/// A view of the diagonal, above the main one if `offset` is positive.
RADDLE_API Tensor diagonal(const Tensor& x, std::int64_t offset = 0);

struct TraceOptions {
  std::int64_t offset = 0;
  std::optional<DType> dtype = {};  ///< What the elements are cast to. By default as for `sum`.
};
RADDLE_API Tensor trace(const Tensor& x, TraceOptions options = {});

/// A negative power needs `inv`.
RADDLE_API Tensor matrix_power(const Tensor& x, std::int64_t n);

// A norm overflows or underflows only if its result does. It is real, and float32 for integers.

struct VectorNormOptions {
  double ord =
      2;  ///< 0 counts what is not zero, and the infinities take the largest and the least magnitude.
  bool keepdims = false;
};
RADDLE_API Tensor vector_norm(const Tensor& x, const Axes& axes = {}, VectorNormOptions options = {});

struct MatrixNormOptions {
  /// 1 and -1 take the largest and the least sum of a column's magnitudes, and the infinities of a row's.
  /// 2 and -2 take the largest and the least singular value. By default, the Frobenius norm.
  std::optional<double> ord = {};
  bool keepdims = false;
  bool nuclear = false;  ///< The sum of the singular values, in place of an order. Python's `"nuc"`.
};
RADDLE_API Tensor matrix_norm(const Tensor& x, MatrixNormOptions options = {});

// The rest runs on the CPU with LAPACK and on CUDA with cuSOLVER, and throws DeviceError elsewhere. Integers
// give float32. A matrix that does not suit throws LinAlgError when the result is read.

struct CholeskyOptions {
  bool upper = false;
};
/// The triangular `L` with `L @ L^H = x`, or `U` with `U^H @ U = x`. Only that triangle of `x` is read.
RADDLE_API Tensor cholesky(const Tensor& x, CholeskyOptions options = {});

enum class QrMode : std::uint8_t {
  reduced,
  complete,  ///< `q` is square.
};
struct QrOptions {
  QrMode mode = QrMode::reduced;
};
struct Qr {
  Tensor q;
  Tensor r;
};
RADDLE_API Qr qr(const Tensor& x, QrOptions options = {});

/// `x = p @ l @ u`, where `p` permutes and `l` has ones on its diagonal.
struct Lu {
  Tensor p;
  Tensor l;
  Tensor u;
};
RADDLE_API Lu lu(const Tensor& x);

struct Eigh {
  Tensor eigenvalues;   ///< Ascending.
  Tensor eigenvectors;  ///< A column for each.
};
/// Of Hermitian matrices, whose lower triangle alone is read.
RADDLE_API Eigh eigh(const Tensor& x);
RADDLE_API Tensor eigvalsh(const Tensor& x);

struct SvdOptions {
  bool full_matrices = true;  ///< `u` and `vh` are square.
};
struct Svd {
  Tensor u;
  Tensor s;  ///< Descending.
  Tensor vh;
};
RADDLE_API Svd svd(const Tensor& x, SvdOptions options = {});
RADDLE_API Tensor svdvals(const Tensor& x);

struct TruncationOptions {
  std::optional<std::int64_t> max_rank = {};
  /// Drops the least values, but for the first, as long as `discarded` stays within this. It waits for the
  /// device, to learn the rank: the largest that any matrix of the batch needs.
  std::optional<double> cutoff = {};
};
struct TruncatedSvd {
  Tensor u;
  Tensor s;
  Tensor vh;
  Tensor discarded;  ///< The share of the sum of the squared values that was dropped.
};
RADDLE_API TruncatedSvd truncated_svd(const Tensor& x, TruncationOptions options = {});

/// The `x` with `a @ x = b`, where `b` is matrices whose batch broadcasts, or one vector.
RADDLE_API Tensor solve(const Tensor& a, const Tensor& b);
RADDLE_API Tensor inv(const Tensor& x);
RADDLE_API Tensor det(const Tensor& x);

struct Slogdet {
  Tensor sign;  ///< Of magnitude 1, or 0 for a singular matrix.
  Tensor logabsdet;
};
RADDLE_API Slogdet slogdet(const Tensor& x);

// Singular values up to `rtol` times the largest count as 0. By default that is the longer side times the
// dtype's epsilon. A tensor of them broadcasts to the batch.
RADDLE_API Tensor pinv(const Tensor& x, const std::optional<Operand>& rtol = {});
RADDLE_API Tensor matrix_rank(const Tensor& x, const std::optional<Operand>& rtol = {});

}  // namespace linalg
}  // namespace raddle
