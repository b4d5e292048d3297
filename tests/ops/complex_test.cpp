// What only C++ callers see of complex numbers. The Python suite checks the values.

#include "raddle/complex.h"

#include <gmock/gmock.h>

#include <complex>

#include "raddle/creation.h"
#include "raddle/elementwise.h"
#include "raddle/error.h"
#include "raddle/reduction.h"

namespace raddle {
namespace {

using testing::ElementsAre;
using Single = std::complex<float>;
using Double = std::complex<double>;

static_assert(dtype_of<Single>() == complex64 && dtype_of<Double>() == complex128);
static_assert(Scalar(Double(0.1, -0.2)).as<Double>() == Double(0.1, -0.2));
static_assert(Scalar(Single(0, 1)).as<bool>() && Scalar(3).as<Single>() == Single(3, 0));

TEST(Complex, TheStandardTypeIsAnElementAndAnOperand) {
  const Tensor z = asarray(std::vector<Single>{{1, 2}, {3, -4}}, Device::cpu());
  EXPECT_EQ(z.dtype(), complex64);
  EXPECT_THAT((Double(0, 1) * z).to_vector<Single>(), ElementsAre(Single(-2, 1), Single(4, 3)));
  EXPECT_EQ(sum(conj(z)).item<Double>(), Double(4, 2));
  EXPECT_THAT(imag(z).to_vector<Single>(), ElementsAre(Single(2, 0), Single(-4, 0)));
  EXPECT_EQ(full({}, Double(0.1, 0.2), complex128, Device::cpu()).item<Double>(), Double(0.1, 0.2));
}

TEST(Complex, ReadingItAsARealTypeIsRefused) {
  const Tensor z = ones({2}, complex64, Device::cpu());
  EXPECT_THROW(z.to_vector<float>(), TypeError);
  EXPECT_THROW(z.to_vector<double>(), TypeError);
}

}  // namespace
}  // namespace raddle
