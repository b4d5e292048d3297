// Every opcode and dtype, on special values, in each CPU compiler against the reference interpreter.

#include "ir/evaluate.h"
#include "ir/random_kernel.h"
#include "runtime/host_compilers.h"
#include "runtime/opcode_sheet.h"

namespace raddle::runtime {
namespace {

class HostOpcodes : public HostCompilerTest {
 protected:
  template <typename Fill>
  void compare_all_dtypes(std::initializer_list<int> widths, Fill fill) {
    for (const DTypeInfo& info : primitive_dtypes) {
      for (const int lanes : widths) {
        Sheet sheet(info.dtype, lanes);
        fill(sheet, info.dtype);
        sheet.compare([&](const auto&... arguments) { run(arguments...); });
      }
    }
  }

  int lanes() const { return compiler->vector_lanes(); }
};

TEST_P(HostOpcodes, Elementwise) { compare_all_dtypes({1, lanes()}, add_elementwise); }

TEST_P(HostOpcodes, CastsAndConstants) { compare_all_dtypes({1, lanes()}, add_casts_and_constants); }

TEST_P(HostOpcodes, LanesAndGathers) { compare_all_dtypes({2, lanes()}, add_lanes_and_gathers); }

TEST_P(HostOpcodes, SeveralVectorsAtOnce) {
  for (const DType dtype : {int8, float16, bfloat16, float32}) {
    Sheet sheet(dtype, 64);
    const Value wide = cast(sheet.a, float32) * cast(sheet.b, float32);
    sheet.add("product", cast(wide, dtype));
    sheet.add("maximum", reduce_lanes(Op::maximum, wide), Match::either_zero);
    sheet.add("any", reduce_lanes(Op::bit_or, wide < -100));
    sheet.compare([&](const auto&... arguments) { run(arguments...); });
  }
}

TEST_P(HostOpcodes, RoundsToNarrowFloatsAroundEveryTie) {
  std::vector<std::uint32_t> inputs;
  for (std::uint32_t high = 0; high < 1 << 20; high += 13) {
    inputs.insert(inputs.end(), {(high << 12) - 1, high << 12, (high << 12) + 1});
  }
  inputs.resize(round_up(std::ssize(inputs), lanes()));
  for (const DType dtype : {float16, bfloat16}) {
    Builder builder("round_trip");
    const Value at = builder.group_id(int64) * lanes();
    const ir::Array array = builder.global(0, float32);
    array.store(at, cast(cast(array.load(at, lanes()), dtype), float32));
    std::vector<std::uint32_t> outputs = inputs;
    run(builder.take(), {ir::buffer_of(outputs)}, std::ssize(inputs) / lanes());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::uint64_t wanted =
          ir::evaluate_cast(ir::evaluate_cast(inputs[i], float32, dtype), dtype, float32);
      ASSERT_TRUE(matches(outputs[i], wanted, float32, Match::bits)) << text("{} of {:#x}", dtype, inputs[i]);
    }
  }
}

TEST_P(HostOpcodes, ArgumentsTakeTheLowBits) {
  constexpr std::uint64_t bits = 0x3ff23456'3f893c02;
  Builder builder("arguments");
  std::vector<std::uint64_t> results(primitive_dtypes.size());
  for (const DTypeInfo& info : primitive_dtypes) {
    builder.global(0, info.dtype)
        .store(static_cast<int>(info.dtype) * 8 / info.size, builder.argument(1, info.dtype));
  }
  run(builder.take(), {ir::buffer_of(results)}, 1, {0, bits});
  for (const DTypeInfo& info : primitive_dtypes) {
    EXPECT_EQ(results[static_cast<int>(info.dtype)],
              info.dtype == bool_ ? 1 : bits & ir::lane_mask(info.dtype))
        << info.name;
  }
}

TEST_P(HostOpcodes, BindingsMayAliasAndIndicesMayBeNegative) {
  Builder builder("aliases");
  const ir::Array first = builder.global(0, int32);
  const ir::Array second = builder.global(1, int32);
  builder.loop(0, builder.argument(0, int32), 1, [&](Value i) { second.store(i - 2, first.load(i) * 2); });
  second.store(builder.iota(int32, 2) - 3, builder.constant(-1, {int32, 2}), builder.argument(1, int32));
  std::vector<std::int32_t> elements = {1, 0, 0, 0, 0};
  ir::Interpreter::Buffer shifted = ir::buffer_of(elements);
  shifted.offset = 12;
  run(builder.take(), {ir::buffer_of(elements), shifted}, 1, {4, 1});
  EXPECT_EQ(elements, (std::vector{-1, 2, 4, 8, 16}));
}

TEST_P(HostOpcodes, ControlFlowAgreesOnRandomKernels) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    const ir::Kernel kernel = ir::RandomKernel(seed).take();
    std::vector<std::int32_t> got = ir::random_kernel_input();
    std::vector<std::int32_t> wanted = got;
    ir::Interpreter(kernel, 1).run(std::array{ir::buffer_of(wanted)}, {}, 0, 3);
    run(kernel, {ir::buffer_of(got)}, 3);
    ASSERT_EQ(got, wanted) << ir::print(kernel);
  }
}

TEST_P(HostOpcodes, RefusesGpuOpcodes) {
  Builder builder("shuffles");
  builder.global(0, int32).store(0, builder.append(Op::shuffle_xor, {int32}, {builder.thread_id()}));
  ir::expect_error<DeviceError>("shuffle_xor needs a GPU", [&] { run(builder.take(), {}, 0); });
}

INSTANTIATE_TEST_SUITE_P(Compilers, HostOpcodes, testing::ValuesIn(compiler_choices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace raddle::runtime
