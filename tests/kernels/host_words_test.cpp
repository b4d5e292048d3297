#include "kernels/contraction/host_words.h"

#include <limits>
#include <map>

#include "amx_model.h"
#include "host_product_testing.h"
#include "kernels/contraction/host_amx.h"

namespace raddle::kernels {
namespace {

class HostWords : public HostProductTest {
 protected:
  /// The model runs everywhere, and each real kernel where the processor has its instructions.
  static std::map<std::string, WordKernel> kernels_for(DType dtype) {
    std::map<std::string, WordKernel> kernels;
    kernels["model of AMX"] =
        dtype == int8 ? TileProduct<AmxModel, int8>::kernel() : TileProduct<AmxModel, bfloat16>::kernel();
    if (dtype == int8 || runtime::can_use(runtime::Extension::bfloat16_dots))
      kernels["dots"] = dot_kernel(dtype);
    if (runtime::can_use(runtime::Extension::amx))
      kernels["AMX"] = dtype == int8 ? int8_kernel() : bfloat16_kernel().value();
    return kernels;
  }

  static void run(const ContractionGeometry& g, const Input& a, const Input& b, const WordKernel& kernel,
                  int blocking, const HostOutput& output) {
    const auto operand = [&](const Input& input, const Index& strides) {
      return HostOperand{
          {input.data(), g.dtype, strides[2], strides[3]}, {strides[0], strides[1]}, g.batches[1]};
    };
    multiply_words({operand(a, g.a_strides),
                    operand(b, g.b_strides),
                    g.batches[0] * g.batches[1],
                    g.m,
                    g.n,
                    g.k,
                    {output, g.m, g.n}},
                   kernel, blocking);
  }

  static void compare(const ContractionGeometry& g, const Input& a, const Input& b,
                      const std::vector<double>& expected, int blocking = 0) {
    for (const auto& named : kernels_for(g.dtype)) {
      SCOPED_TRACE(testing::Message()
                   << named.first << " " << name_of(g.dtype) << " "
                   << testing::PrintToString(std::tie(g.m, g.n, g.k, g.a_strides, g.b_strides, blocking)));
      const auto kernel = [&](const HostOutput& output) { run(g, a, b, named.second, blocking, output); };
      if (g.dtype == bfloat16) {
        expect_result(kernel, expected, g.m, g.n, 1e-7 * static_cast<double>(g.k + 4));
        continue;
      }
      std::vector<std::int32_t> sums(expected.size());
      kernel({[&](const HostTile& tile) {
        for (std::int64_t row = 0; row < tile.rows; ++row) {
          std::memcpy(&sums[(tile.batch * g.m + tile.row + row) * g.n + tile.column],
                      tile.values + row * tile.row_stride, tile.columns * sizeof(float));
        }
      }});
      for (std::size_t index = 0; index < sums.size(); ++index)
        ASSERT_EQ(sums[index], static_cast<std::int32_t>(static_cast<std::int64_t>(expected[index])))
            << index;
    }
  }

  void check(const ContractionGeometry& g, int blocking = 0) {
    Input a = left(g);
    Input b = right(g);
    if (g.dtype == int8) {
      const auto any_byte = [&](Index) { return static_cast<double>(between(-128, 127)); };
      a.fill({g.batches[0], g.batches[1], g.m, g.k}, any_byte);
      b.fill({g.batches[0], g.batches[1], g.k, g.n}, any_byte);
    }
    compare(g, a, b, plain_product(g, a, b), blocking);
  }
};

TEST_P(HostWords, RandomSizesStridesAndBatches) {
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    set_threads(static_cast<int>(between(1, 6)));
    const auto size = [&] { return between(1, std::array{5, 34, 70}[between(0, 2)]); };
    const Index sizes = {size(), size(), size(), 0};
    const std::array orders = {any_order(), any_order()};
    check(product(trial % 2 == 0 ? bfloat16 : int8, sizes[0], sizes[1], sizes[2], orders[0], orders[1],
                  {between(1, 2), between(1, 2)}));
  }
}

TEST_P(HostWords, SeveralBlocksOnEachAxisWithEveryBlocking) {
  for (int blocking = 0; blocking < blocking_count; ++blocking) {
    set_threads(blocking + 1);
    const Order order = blocking % 2 == 0 ? Order::rows : Order::columns;
    check(product(bfloat16, 37, 45, 4133, order, Order::padded_rows), blocking);
    check(product(int8, 35, 19, 8261, Order::padded_rows, order), blocking);
    check(product(bfloat16, 70, 1101, 35, order, Order::columns), blocking);
  }
}

TEST_P(HostWords, FewRowsOnEitherSide) {
  set_threads(3);
  for (const DType dtype : {bfloat16, int8}) {
    for (const Order order : {Order::padded_rows, Order::columns}) {
      check(product(dtype, 5, 331, 1203, Order::rows, order));
      check(product(dtype, 275, 17, 301, order, Order::rows));
    }
  }
}

TEST_P(HostWords, IntegerSumsWrap) {
  const ContractionGeometry g = product(int8, 1, 2, 140001, Order::rows, Order::columns);
  Input a = left(g);
  Input b = right(g);
  a.fill({1, 1, g.m, g.k}, [](Index) { return -128.0; });
  b.fill({1, 1, g.k, g.n}, [](Index index) { return index[3] == 0 ? -128.0 : 127.0; });
  compare(g, a, b, plain_product(g, a, b));
}

TEST_P(HostWords, SpecialValuesStayInTheirRowsAndColumns) {
  for (const Order order : {Order::rows, Order::columns}) {
    const ContractionGeometry g = product(bfloat16, 21, 50, 37, order, order);
    Input a = left(g);
    Input b = right(g);
    a.set({0, 0, 1, 36}, std::numeric_limits<double>::infinity());
    b.set({0, 0, 0, 49}, std::numeric_limits<double>::quiet_NaN());
    b.set({0, 0, 35, 7}, -std::numeric_limits<double>::infinity());
    compare(g, a, b, plain_product(g, a, b));
  }
}

TEST_P(HostWords, SubnormalsCountAsZero) {
  const ContractionGeometry g = product(bfloat16, 2, 1, 1, Order::rows, Order::rows);
  Input a = left(g);
  Input b = right(g);
  a.set({0, 0, 0, 0}, 0x1p-127);
  a.set({0, 0, 1, 0}, 0x1p-126);
  b.set({0, 0, 0, 0}, 0x1p127);
  compare(g, a, b, {0, 2});
}

INSTANTIATE_TEST_SUITE_P(On, HostWords, every_instruction_set(), instruction_set_name);

}  // namespace
}  // namespace raddle::kernels
