// A row of complex numbers is a row of twice as many real ones. So a real matrix times a complex one is a
// real product, and a complex one takes twice the rows or twice the depth.

#include "ops/matmul_complex.h"

#include "ops/pointwise.h"
#include "ops/reinterpret.h"
#include "raddle/complex.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/matmul.h"

namespace raddle::ops {
namespace {

Tensor as_reals(const Tensor& z) { return reinterpret_rows(z, real_dtype_of(z.dtype())); }

Tensor times_i(const Tensor& z) {
  static constexpr ElementwiseOp op("times_i", nullptr, ElementwiseOp::plain, [](Value x, Value, Value) {
    return ir::make_complex(-imaginary_part(x), real_part(x));
  });
  return pointwise(op, Domain::any, {z});
}

/// From `[..., rows, 2, columns]` to `[..., 2 * rows, columns]`.
Tensor merge_row_pairs(const Tensor& x) {
  Shape shape = x.shape();
  shape.erase(shape.size() - 2);
  shape[shape.size() - 2] *= 2;
  return reshape(x, shape);
}

Tensor real_times_complex(const Tensor& a, const Tensor& b) {
  const Tensor product = matmul(a, as_reals(b));
  Shape shape = product.shape();
  shape.back() /= 2;
  return fusion::take_as(product, b.dtype(), shape);
}

/// The real parts of `a` meet the rows of `b`, and its imaginary parts meet those rows times i.
Tensor with_doubled_depth(const Tensor& a, const Tensor& b) {
  const Tensor rows = expand_dims(b, -2);
  const Tensor is_first = fusion::positions({2, 1}, int32, b.device()) == 0;
  return real_times_complex(as_reals(a), merge_row_pairs(where(is_first, rows, times_i(rows))));
}

/// Each part of `a` makes rows of its own, which leaves `b` as it is.
Tensor with_doubled_rows(const Tensor& a, const Tensor& b) {
  const Tensor parts = matrix_transpose(as_reals(expand_dims(a, -1)));
  const Tensor product = real_times_complex(merge_row_pairs(parts), b);
  Shape pairs = product.shape();
  pairs[pairs.size() - 2] /= 2;
  pairs.insert(pairs.size() - 1, 2);
  const std::vector<Tensor> terms = unstack(reshape(product, pairs), -2);
  return terms[0] + times_i(terms[1]);
}

}  // namespace

Tensor multiply_complex_matrices(const Tensor& a, const Tensor& b, std::int64_t count) {
  const DType dtype = result_type(a.dtype(), b.dtype());
  const Tensor right = astype(b, dtype);
  if (!is_complex(a.dtype())) return real_times_complex(astype(a, real_dtype_of(dtype)), right);
  // One way moves `b` again, and the other `a` and the result.
  const Tensor left = astype(a, dtype);
  return b.size() <= a.size() + count ? with_doubled_depth(left, right) : with_doubled_rows(left, right);
}

Tensor combine_part_products(const Tensor& a, const Tensor& b, RealProduct product) {
  const auto times_b = [&](const Tensor& left) {
    return is_complex(b.dtype()) ? make_complex(product(left, real(b)), product(left, imag(b)))
                                 : product(left, b);
  };
  if (!is_complex(a.dtype())) return times_b(a);
  const Tensor first = times_b(real(a));
  const Tensor second = times_b(imag(a));
  return is_complex(b.dtype()) ? first + times_i(second) : make_complex(first, second);
}

}  // namespace raddle::ops
