#include "kernels/quant/host_int8.h"

#include "kernels/contraction/host_words.h"

namespace raddle::kernels {

void host_int8_gemm(const HostInt8Product& product, const HostOutput& output, int blocking) {
  const auto operand = [&](const void* data, std::int64_t lines, bool along_k) {
    return HostOperand{{data, int8, along_k ? product.k : 1, along_k ? 1 : lines}};
  };
  multiply_words({operand(product.a, product.m, product.a_along_k),
                  operand(product.b, product.n, product.b_along_k).transposed(),
                  1,
                  product.m,
                  product.n,
                  product.k,
                  {output, product.m, product.n}},
                 int8_kernel(), blocking);
}

}  // namespace raddle::kernels
