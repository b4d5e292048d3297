#pragma once

#include "lang/team.h"
#include "raddle/semiring.h"

namespace raddle::kernels {

constexpr ir::Op sum_in(Semiring semiring) {
  return semiring == Semiring::plus_times ? ir::Op::add
         : semiring == Semiring::min_plus ? ir::Op::minimum
                                          : ir::Op::maximum;
}

constexpr bool multiplies_by_adding(Semiring semiring) {
  return semiring == Semiring::max_plus || semiring == Semiring::min_plus;
}

/// The sum of no terms. Its product with the number 0 is itself, so the two pad a pair of operands.
inline Scalar zero_in(Semiring semiring, DType dtype) {
  return multiplies_by_adding(semiring) ? lang::identity_of(sum_in(semiring), dtype) : 0;
}

/// `sum + x * y`.
inline ir::Value add_product(Semiring semiring, ir::Value sum, ir::Value x, ir::Value y) {
  if (semiring == Semiring::plus_times) return is_integer(sum.dtype()) ? x * y + sum : fma(x, y, sum);
  return ir::apply(sum_in(semiring), {sum, multiplies_by_adding(semiring) ? x + y : x * y});
}

}  // namespace raddle::kernels
