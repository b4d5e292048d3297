// Every variant of a pairwise contraction, on each shape of GPU, against the definition.

#include <gmock/gmock.h>

#include <complex>
#include <set>

#include "every_device.h"
#include "kernels/pending_problem.h"
#include "tune/choice.h"

namespace raddle {
namespace {

using Number = std::complex<double>;

class EinsumVariants : public DeviceTest {
 protected:
  Tensor numbers(const Shape& shape, DType dtype) {
    const Tensor x = small_numbers(shape, real_dtype_of(dtype), device_, ++seed_);
    return is_complex(dtype) ? make_complex(x, small_numbers(shape, x.dtype(), device_, ++seed_)) : x;
  }

  /// `conj(a[k1, m, k2])` with `b[n1, k2, k1, n2]`, plus a term for each column.
  void check(const Shape& sizes, DType dtype, Semiring semiring = Semiring::plus_times) {
    if (!device_.supports(dtype)) return;
    const auto [m, n1, n2, k1, k2] = std::array{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]};
    const Tensor a = numbers({k1, m, k2}, dtype);
    const Tensor b = numbers({n1, k2, k1, n2}, dtype);
    const Tensor term = numbers({n1, 1}, dtype);
    const auto [x, y, z] = std::array{a.to_vector<Number>(), b.to_vector<Number>(), term.to_vector<Number>()};
    const bool is_tropical = semiring == Semiring::min_plus;
    std::vector<Number> expected;
    for (std::int64_t at = 0; at < m * n1 * n2; ++at) {
      const std::int64_t outer = at / n2 % n1;
      Number total = z[outer];
      for (std::int64_t k = 0; k < k1 * k2; ++k) {
        const Number left = std::conj(x[(k / k2 * m + at / (n1 * n2)) * k2 + k % k2]);
        const Number right = y[((outer * k2 + k % k2) * k1 + k / k2) * n2 + at % n2];
        total = is_tropical ? std::min(total.real(), left.real() + right.real()) : total + left * right;
      }
      expected.push_back(total);
    }

    for (std::size_t turn = 0, turns = 1; turn < turns; ++turn) {
      const tune::ChooserScope chooser([&](const kernels::Problem& problem, kernels::Variants variants, bool,
                                           kernels::Launcher& launcher) {
        if (problem.routine) {
          turns = variants.size();
          std::swap(variants[0], variants[turn]);
          kinds_.insert(variants[0]->name().substr(0, variants[0]->name().find(' ')));
        }
        variants[0]->build(problem, launcher.backend());
        return std::move(variants[0]);
      });
      const StreamScope scope((Stream(device_)));
      const Tensor result = einsum("kml,xlky->mxy", {is_complex(dtype) ? conj(a) : a, b},
                                   {.semiring = semiring, .addend = term});
      EXPECT_EQ(result.to_vector<Number>(), expected)
          << to_string(sizes) << name_of(dtype) << " variant " << turn;
    }
  }

  std::set<std::string> kinds_;
  int seed_ = 0;
};

TEST_P(EinsumVariants, AgreeWithTheDefinition) {
  check({19, 7, 31, 5, 7}, complex64);
  check({33, 3, 47, 3, 11}, int32, Semiring::min_plus);
  check({40, 4, 32, 2, 16}, float16);
  if (!capabilities().software || capabilities().simulated) {
    check({4, 65, 128, 2, 2}, float32);
    check({40, 4, 32, 2, 16}, complex128);
    check({18, 3, 16, 5, 32}, float64);
    check({3, 2, 5, 2, 3}, complex64);
  }
  if (capabilities().is_gpu()) {
    EXPECT_THAT(kinds_, testing::IsSupersetOf({"narrow", "tiled"}));
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, EinsumVariants,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "subgroups_of_64",
                                                                     "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle
