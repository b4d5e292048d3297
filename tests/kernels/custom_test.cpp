// Kernels in the public language, on every device, against loops on the host.

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "../../examples/kernels/rms_norm.h"
#include "../../examples/kernels/tiled_matmul.h"
#include "../../examples/kernels/vector_add.h"
#include "every_device.h"
#include "kernels/pending_problem.h"

namespace raddle::kernel {
namespace {

using Numbers = std::vector<double>;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

Numbers numbers_of(const Tensor& x) { return x.to_device(Device::cpu()).to_vector<double>(); }

template <typename Element>
Numbers tabulate(std::int64_t rows, std::int64_t columns, Element element) {
  Numbers all;
  for (std::int64_t i = 0; i < rows * columns; ++i) all.push_back(element(i / columns, i % columns));
  return all;
}

Numbers product_of(const Tensor& a, const Tensor& b) {
  const Numbers left = numbers_of(a);
  const Numbers right = numbers_of(b);
  const std::int64_t depth = a.shape(-1);
  return tabulate(a.size() / depth, b.shape(0), [&](std::int64_t i, std::int64_t j) {
    return std::inner_product(&left[i * depth], &left[i * depth] + depth, &right[j * depth], 0.0);
  });
}

class OwnKernel : public DeviceTest {
 protected:
  Tensor draw(const Shape& shape, DType dtype = float32) {
    return small_numbers(shape, dtype, device_, ++seed_);
  }

  /// One of each way in which a tensor can lie in memory.
  std::vector<Tensor> layouts(std::int64_t rows, std::int64_t columns, DType dtype) {
    return {draw({rows, columns}, dtype), matrix_transpose(draw({columns, rows}, dtype)),
            slice(draw({rows, columns + 3}, dtype), {ellipsis, Slice{1, columns + 1}}),
            flip(draw({rows, columns}, dtype)), broadcast_to(draw({1, columns}, dtype), {rows, columns})};
  }

  static std::int64_t launches_for(const Tensor& x) {
    const std::int64_t before = stats().kernels_launched;
    eval(x);
    return stats().kernels_launched - before;
  }

 private:
  int seed_ = 0;
};

TEST_P(OwnKernel, AMapTakesAnyLayoutAndShape) {
  for (const auto& [shape, dtype] :
       std::vector<OutputType>{{{5, 48}, bfloat16}, {{7, 3}, int32}, {{2, 33001}, float32}}) {
    const Tensor y = draw(shape, dtype);
    const Numbers b = numbers_of(y);
    std::vector<Tensor> inputs = layouts(shape[0], shape[1], dtype);
    if (shape[1] > 1000) inputs.resize(2);
    for (const Tensor& x : inputs) {
      Numbers sums = numbers_of(x);
      std::transform(sums.begin(), sums.end(), b.begin(), sums.begin(), std::plus());
      EXPECT_TRUE(numbers_of(vector_add(x, y)) == sums) << to_string(shape) << to_string(x.strides());
    }
  }
  const Tensor two = full({}, 2.0, float32, device_);
  EXPECT_THAT(numbers_of(vector_add(two, two)), ElementsAre(4));
  EXPECT_EQ(vector_add(draw({0, 3}), draw({0, 3})).shape(), (Shape{0, 3}));
}

TEST_P(OwnKernel, CoordinatesGatherScatterAndStopAtTheEdges) {
  static const Kernel kernel("blur_and_transpose", [](const Code& code) {
    const Input x = code.input(0);
    code.for_each_element(x, [&](const At& at) {
      const Value sum = x.load_or({at.row(), at.column() - 1}, 10) + x.load({at.index()}) + x.load({0, 1, 2});
      code.output().store({at.column(), at.row()}, sum);
    });
  });
  const Tensor x = permute_dims(draw({3, 2, 21}), {1, 0, 2});
  const Numbers in = numbers_of(x);
  EXPECT_EQ(numbers_of(kernel({x}, {21, 6}, float32)),
            tabulate(21, 6, [&](std::int64_t column, std::int64_t row) {
              return (column > 0 ? in[row * 21 + column - 1] : 10) + in[row * 21 + column] + in[23];
            }));
}

TEST_P(OwnKernel, TheRowKernelNormalises) {
  for (const auto& [shape, dtype] : std::vector<OutputType>{
           {{9, 1}, float32}, {{6, 77}, float32}, {{5, 512}, float16}, {{2, 20001}, float32}}) {
    const std::int64_t length = shape[1];
    const Tensor gains = draw({length}, dtype);
    const Numbers weights = numbers_of(gains);
    const std::vector<Tensor> inputs = layouts(shape[0], length, dtype);
    for (const Tensor& x : {inputs[0], inputs[length % 4]}) {
      const Numbers in = numbers_of(x);
      Numbers scales;
      for (const double* row = in.data(); row != in.data() + in.size(); row += length)
        scales.push_back(
            1 /
            std::sqrt(std::inner_product(row, row + length, row, 0.0) / static_cast<double>(length) + 0.5));
      const Numbers expected = tabulate(shape[0], length, [&](std::int64_t i, std::int64_t j) {
        return in[i * length + j] * scales[i] * weights[j];
      });
      EXPECT_THAT(numbers_of(own_rms_norm(x, gains, 0.5)),
                  Pointwise(DoubleNear(dtype == float32 ? 1e-5 : 4e-3), expected));
    }
  }
}

TEST_P(OwnKernel, RowsScanAndReduceIntoSeveralOutputs) {
  static const Kernel kernel("running_and_peak", [](const Code& code) {
    const Input x = code.input(0);
    code.for_each_row(x, [&](const Row& row) {
      const auto element = [&](const At& at) { return x.load(at); };
      const Variable total = code.variable(0.0F);
      code.loop(0, 3, 1,
                [&](Value round) { total += row.sum([&](const At& at) { return x.load(at) * round; }); });
      code.output(0).store({row.index()}, total + row.max(element) * 1000);
      row.scan(Fold::sum, element, [&](const At& at, Value running) { code.output(1).store(at, running); });
    });
  });
  for (const std::int64_t length : {5, 600, 20000}) {
    const Tensor x = draw({3, length}, int8);
    const std::vector<Tensor> results = kernel.run({x}, {{{3}, float32}, {{3, length}, int32}});
    Numbers running = numbers_of(astype(x, int32));
    Numbers totals;
    for (double* row = running.data(); row != running.data() + running.size(); row += length) {
      const double peak = *std::max_element(row, row + length);
      std::partial_sum(row, row + length, row);
      totals.push_back(3 * row[length - 1] + 1000 * peak);
    }
    const std::vector<Tensor> wide = kernel.run({astype(x, int32)}, {{{3}, float32}, {{3, length}, int32}});
    EXPECT_EQ(numbers_of(wide[0]), totals) << length;
    EXPECT_TRUE(numbers_of(wide[1]) == running) << length;
    if (length == 5) {
      EXPECT_EQ(numbers_of(results[1]), running);
    }
  }
}

TEST_P(OwnKernel, ARowOfNothingSumsToZero) {
  static const Kernel kernel("row_sum", [](const Code& code) {
    code.for_each_row(code.input(0), [&](const Row& row) {
      code.output().store({row.index()}, row.sum([&](const At& at) { return code.input(0).load(at) + 1; }));
    });
  });
  EXPECT_THAT(numbers_of(kernel({draw({2, 0})}, {2}, float32)), ElementsAre(0, 0));
}

TEST_P(OwnKernel, TheStepsBeforeAndAfterItFuse) {
  if (!fusion_enabled()) GTEST_SKIP() << "This build does not fuse.";
  const Tensor x = draw({2, 3, 64});
  const Tensor y = draw({64, 3}, float16);
  const Tensor gains = draw({64});
  const Tensor bias = draw({4, 1});
  const auto compute = [&] {
    const Tensor normal = own_rms_norm(
        x * 2 + astype(matrix_transpose(y), float32) + arange(64, float32, device_) / 64, gains, 1);
    return astype(tanh(reshape(normal, {6, 4, 16}) + bias), float16);
  };
  const Tensor fused = compute();
  EXPECT_EQ(launches_for(fused), 1);
  set_fusion(false);
  const Tensor unfused = compute();
  EXPECT_GT(launches_for(unfused), 6);
  EXPECT_THAT(numbers_of(fused), Pointwise(DoubleNear(1e-3), numbers_of(unfused)));
}

TEST_P(OwnKernel, AnInputThatIsHeldIsComputedOnceAndManyInputsFit) {
  const Tensor x = draw({40});
  const Tensor held = x * 3;
  const Tensor sum = vector_add(held, held);
  EXPECT_EQ(launches_for(sum), 2);
  EXPECT_EQ(numbers_of(sum), numbers_of(x * 6));
  std::vector<Tensor> terms(30);
  for (Tensor& term : terms) term = draw({40});
  const auto total = [&] { return std::accumulate(terms.begin(), terms.end(), x); };
  const Tensor twice = vector_add(total(), total());
  EXPECT_EQ(numbers_of(twice), numbers_of(total() * 2));
}

TEST_P(OwnKernel, ItRunsOnStreamsReplaysAndCompilesOnce) {
  const StreamScope scope{Stream(device_)};
  const Tensor y = draw({3, 40});
  const auto step = capture([&](const Tensor& x) { return vector_add(vector_add(x * 2, y), y) - 1; });
  std::int64_t compiled = 0;
  for (int call = 0; call < 3; ++call) {
    const Tensor x = draw({3, 40});
    const Numbers expected = numbers_of(x * 2 + y * 2 - 1);
    compiled = stats().kernels_compiled;
    EXPECT_EQ(numbers_of(step(x)), expected);
  }
  EXPECT_EQ(stats().kernels_compiled, compiled);
  EXPECT_EQ(step.replays(), 2) << step.obstacle();
}

TEST_P(OwnKernel, ConstantsSpecialiseAndScalarsDoNot) {
  static const Kernel kernel("power", [](const Code& code) {
    code.for_each_element(code.output(), [&](const At& at) {
      Value power = code.scalar(0, int32) + at.index();
      for (int i = 1; i < code.constant("exponent"); ++i)
        power = power * (code.scalar(0, int32) + at.index());
      code.output().store(at, power + code.scalar(1));
    });
  });
  const auto run = [&](int first, int exponent) {
    return numbers_of(
        kernel({}, {2}, float32,
               {.scalars = {first, 0.5}, .constants = {{"exponent", exponent}}, .device = device_}));
  };
  EXPECT_THAT(run(2, 2), ElementsAre(4.5, 9.5));
  EXPECT_THAT(run(2, 3), ElementsAre(8.5, 27.5));
  const std::int64_t compiled = stats().kernels_compiled;
  EXPECT_THAT(run(-4, 3), ElementsAre(-63.5, -26.5));
  EXPECT_EQ(stats().kernels_compiled, compiled);
}

TEST_P(OwnKernel, ThreadsShuffleAndReduce) {
  static const Kernel kernel("mix", [](const Code& code) {
    const int subgroup = code.target().subgroup_size;
    code.for_each_workgroup(2, 128, [&](const Workgroup& group) {
      const Value place = group.id() * 128 + group.thread();
      const Value own = code.input(0).load({place * 4}, 4);
      const Value first = lane(own, 0);
      code.output().store({place, 0}, lane(group.shuffle_xor(own, 5), 3));
      code.output().store({place, 1}, group.reduce(Fold::sum, reduce_lanes(Fold::sum, own)));
      const Value largest = group.reduce_subgroup(Fold::maximum, group.thread() + cast(first, int32) * 0);
      code.output().store({place, 2}, largest == (group.thread() | (subgroup - 1)));
    });
  });
  const Tensor x = draw({1024});
  const Numbers in = numbers_of(x);
  EXPECT_EQ(numbers_of(kernel({x}, {256, 3}, float32)),
            tabulate(256, 3, [&](std::int64_t thread, std::int64_t what) {
              const double* group = &in[thread / 128 * 512];
              return what == 0   ? in[(thread ^ 5) * 4 + 3]
                     : what == 1 ? std::accumulate(group, group + 512, 0.0)
                                 : 1;
            }));
}

TEST_P(OwnKernel, AtomicsCountInGlobalAndSharedMemory) {
  static const Kernel direct("histogram",
                             [](const Code& code) {
                               const Input x = code.input(0);
                               code.for_each_element(x, [&](const At& at) {
                                 code.output().atomic(Fold::sum, {x.load(at) + 2}, -1);
                               });
                             },
                             {.accumulates = true});
  static const Kernel staged(
      "histogram",
      [](const Code& code) {
        const Input x = code.input(0);
        code.for_each_workgroup(ceil_div(x.size(), 64), 64, [&](const Workgroup& group) {
          const Array bins = group.shared(int32, 5);
          const Value thread = group.thread();
          code.when(thread < 5, [&] { bins.store(thread, 0); });
          group.barrier();
          const Value place = group.id() * 64 + thread;
          code.when(place < x.size(), [&] { bins.atomic(Fold::sum, x.load({place}) + 2, -1); });
          group.barrier();
          code.when(thread < 5, [&] { code.output().atomic(Fold::sum, {thread}, bins.load(thread)); });
        });
      },
      {.accumulates = true});
  const Tensor x = draw({3, 333}, int32);
  Numbers counts(5);
  for (const double value : numbers_of(x)) --counts[static_cast<int>(value) + 2];
  for (const Kernel* kernel : {&direct, &direct, &staged})
    EXPECT_EQ(numbers_of((*kernel)({x}, {5}, int32)), counts);
}

TEST_P(OwnKernel, FragmentsMultiplyWithOrWithoutMatrixUnits) {
  for (const auto& [depth, dtype] :
       {std::pair(40, float16), std::pair(35, bfloat16), std::pair(36, float32)}) {
    const Tensor a = draw({70, depth}, dtype);
    const Tensor b = draw({33, depth}, dtype);
    EXPECT_TRUE(numbers_of(tiled_matmul(a, b) + 0) == product_of(a, b)) << name_of(dtype);
  }
}

TEST_P(OwnKernel, AProductComputesItsFactors) {
  static const Product product(
      "doubled", [](const Code& code, const At& at) { return code.input(0).load(at) * code.scalar(0); },
      [](const Code& code, const At& at) {
        return code.input(1).load({at.column(), at.row()});
      });
  for (const auto& [depth, dtype] : {std::pair(24, float16), std::pair(19, float32)}) {
    const Tensor a = draw({2, 35, depth}, dtype);
    const Tensor b = draw({depth, 40}, dtype);
    Numbers expected = product_of(a, matrix_transpose(b));
    for (double& sum : expected) sum = 1 - 2 * sum;
    const Tensor result = product({-a, b}, {2, 35, 40}, depth, dtype, {.scalars = {2}}) + 1;
    EXPECT_TRUE(numbers_of(result) == expected) << name_of(dtype);
  }
}

TEST_P(OwnKernel, AnElementwiseFunctionFusesAsOthersDo) {
  static const Elementwise blend(
      "blend", [](Value a, Value b, Value t) { return select(a > b && !(a == 2), a, fma(b - a, t, a)); });
  static const Elementwise same_name("blend", [](Value a, Value b, Value t) { return a + b + t; });
  const Tensor a = draw({20, 8});
  const Tensor b = draw({20, 8});
  const Tensor bias = draw({20});
  const Numbers sums = product_of(a, b);
  const Numbers biases = numbers_of(bias);
  const Tensor blended = blend(matmul(a, matrix_transpose(b)), bias, 0.25);
  EXPECT_EQ(launches_for(blended), fusion_enabled() ? 1 : 2);
  EXPECT_EQ(numbers_of(blended), tabulate(20, 20, [&](std::int64_t i, std::int64_t j) {
              const double sum = sums[i * 20 + j];
              return sum > biases[j] && sum != 2 ? sum : sum + (biases[j] - sum) / 4;
            }));
  EXPECT_EQ(numbers_of(same_name(bias, bias, 1)), numbers_of(bias * 2 + 1));
}

TEST_P(OwnKernel, TheMathFunctionsAreTheCLibrarys) {
  static const Kernel kernel("math", [](const Code& code) {
    code.for_each_row(code.input(0), [&](const Row& row) {
      const Value x = code.input(0).load({row.index(), 0});
      const Value n = cast(x * 10, int32);
      const std::vector<Value> all = {sqrt(x),
                                      rsqrt(x),
                                      floor(x),
                                      ceil(x),
                                      trunc(-x),
                                      round(x),
                                      exp(x),
                                      exp2(x),
                                      expm1(x),
                                      log(x),
                                      log1p(x),
                                      sin(x),
                                      cos(x),
                                      tanh(x),
                                      erf(x),
                                      pow(x, 1.5),
                                      abs(-x),
                                      minimum(x, 1),
                                      maximum(x, 1),
                                      -n / 4,
                                      -n % 4,
                                      (n << 2) ^ (~n >> 1),
                                      cast(x, bfloat16),
                                      bitcast(bitcast(x, uint32) | 0x80000000U, float32),
                                      x < 1 || x >= 2,
                                      x <= 1 && x != 1};
      for (int i = 0; i < std::ssize(all); ++i) code.output().store({row.index(), i}, all[i]);
    });
  });
  const double x = 1.703125 + 0x1p-10;
  const Numbers expected = {std::sqrt(x),
                            1 / std::sqrt(x),
                            1,
                            2,
                            -1,
                            2,
                            std::exp(x),
                            std::exp2(x),
                            std::expm1(x),
                            std::log(x),
                            std::log1p(x),
                            std::sin(x),
                            std::cos(x),
                            std::tanh(x),
                            std::erf(x),
                            std::pow(x, 1.5),
                            x,
                            1,
                            x,
                            -4,
                            -1,
                            68 ^ -9,
                            1.703125,
                            -x,
                            0,
                            0};
  EXPECT_THAT(numbers_of(kernel({full({1, 1}, x, float32, device_)}, {1, std::ssize(expected)}, float32)),
              Pointwise(DoubleNear(1e-5), expected));
}

INSTANTIATE_TEST_SUITE_P(Devices, OwnKernel,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "subgroups_of_64",
                                                                     "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle::kernel
