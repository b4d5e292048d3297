#include <cmath>

#include "core/numbers.h"
#include "ir/kernel_testing.h"

namespace raddle::ir {
namespace {

constexpr int threads = 64;

class SimulatedGpu : public testing::Test {
 protected:
  SimulatedGpu() {
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<float>(i * 7 % 11) - 5;
  }

  void run(int subgroup_size = 32, std::int64_t group = 0) {
    Interpreter(builder.kernel(), subgroup_size)
        .run(std::array{buffer_of(inputs), buffer_of(outputs)}, {}, group, group + 1);
  }
  void expect_fault(const std::string& part) {
    expect_error<DeviceError>(part, [&] { run(); });
  }
  void barrier() { builder.append(Op::barrier, {}); }
  Value number(int value) { return builder.constant(value, int32); }

  /// Fills a shared array with the first `count` inputs.
  Array staged(DType dtype, int count) {
    const Array array = builder.shared(dtype, count);
    builder.loop(thread, count, threads, [&](Value i) { array.store(i, cast(input.load(i), dtype)); });
    barrier();
    return array;
  }

  Value load_tile(Array array, Role role, Value index, int stride = tile_size, bool transposed = false) {
    return builder.append(Op::matrix_load, {array.dtype(), lanes, role}, {index, number(stride)}, transposed,
                          array.memory());
  }

  Value product(Value left, Value right) {
    const Value zero = builder.constant(0, {float32, lanes, Role::accumulator});
    return builder.append(Op::matrix_multiply, zero.type(), {left, right, zero});
  }

  void copy_batch(Array shared, int first, Value active) {
    const Value at = thread * 4 + first;
    builder.append(Op::copy_async, {}, {at, at, active}, input.memory(), shared.memory());
    builder.append(Op::copy_commit, {});
  }

  std::vector<float> inputs = std::vector<float>(512);
  std::vector<float> outputs = std::vector<float>(1024);
  std::uint16_t lanes = 8;
  Builder builder{"test", threads};
  Array input = builder.global(0, float32);
  Array output = builder.global(1, float32);
  Value thread = builder.thread_id();
};

TEST_F(SimulatedGpu, ThreadsDivergeInLoopsAndBranches) {
  const Variable total(number(0));
  builder.loop(0, thread, 1, [&](Value i) {
    builder.when((i + thread) % 3 == 0, [&] { total.set(total.get() + i); },
                 [&] { total.set(total.get() - 1); });
  });
  output.store(thread, cast(total.get(), float32));
  run();
  for (int t = 0; t < threads; ++t) {
    int wanted = 0;
    for (int i = 0; i < t; ++i) wanted += (i + t) % 3 == 0 ? i : -1;
    EXPECT_EQ(outputs[t], wanted);
  }
}

TEST_F(SimulatedGpu, BarriersPublishSharedMemoryAndLocalArraysArePrivate) {
  const Array local = builder.local(float32, 2);
  local.store(1, staged(float32, threads).load(threads - 1 - thread));
  barrier();
  output.store(thread * 2, local.load(0, 2));
  run();
  for (int t = 0; t < threads; ++t) {
    EXPECT_TRUE(std::isnan(outputs[2 * t]));
    EXPECT_EQ(outputs[2 * t + 1], inputs[threads - 1 - t]);
  }
}

TEST_F(SimulatedGpu, AMissingBarrierShowsInEitherDirection) {
  const Array shared = builder.shared(float32, threads);
  shared.store(thread, input.load(thread));
  output.store(thread, shared.load(thread ^ 32));
  run(32, 0);
  EXPECT_TRUE(std::isnan(outputs[0]));
  run(32, 1);
  EXPECT_TRUE(std::isnan(outputs[32]));
}

TEST_F(SimulatedGpu, PhasesShareTheirBytes) {
  builder.shared(float32, threads, 1).store(thread, input.load(thread));
  output.store(thread, builder.shared(float32, threads, 2).load(thread));
  run();
  EXPECT_EQ(outputs[5], inputs[5]);
}

TEST_F(SimulatedGpu, ShufflesExchangeWholeVectorsWithinASubgroup) {
  const Value pair = input.load(thread * 2, 2);
  output.store(thread * 2, builder.append(Op::shuffle_xor, pair.type(), {pair}, 9));
  for (const int subgroup_size : {16, 32, 64}) {
    run(subgroup_size);
    for (int i = 0; i < 2 * threads; ++i) EXPECT_EQ(outputs[i], inputs[i ^ 18]);
  }
  expect_error<DeviceError>("outside the subgroup", [&] { run(8); });
}

TEST_F(SimulatedGpu, CopiesLandOnlyWhenTheirBatchIsWaitedFor) {
  const Array shared = staged(float32, 512);
  const auto snapshot = [&](int to) {
    for (const int half : {0, 256}) output.store(thread * 4 + (to + half), shared.load(thread * 4 + half, 4));
  };
  copy_batch(shared, 0, thread >= 0);
  copy_batch(shared, 256, thread < 32);
  builder.append(Op::copy_wait, {}, {}, 1);
  snapshot(0);
  builder.append(Op::copy_wait, {}, {}, 0);
  snapshot(512);
  run();
  for (int i = 0; i < 512; ++i) {
    EXPECT_TRUE(i < 256 ? outputs[i] == inputs[i] : std::isnan(outputs[i])) << i;
    EXPECT_EQ(outputs[512 + i], i < 384 ? inputs[i] : 0) << i;
  }
}

class Fragments : public SimulatedGpu, public testing::WithParamInterface<int> {};

TEST_P(Fragments, MultiplyReduceAndKnowTheirPlaces) {
  lanes = tile_size * tile_size / GetParam();
  const Array tiles = staged(bfloat16, 512);
  const Value right = load_tile(tiles, Role::right, number(16), 32, true);
  const Value scores = product(load_tile(tiles, Role::left, number(0), 32), right);
  const Type places = scores.type().with(int32);
  const Value at =
      builder.append(Op::matrix_row, places) * tile_size + builder.append(Op::matrix_column, places);
  output.store(
      at, builder.append(Op::matrix_reduce_rows, scores.type(), {scores}, static_cast<int>(Op::maximum)));

  const Array results = builder.shared(float32, 256);
  const Value chained =
      product(builder.append(Op::matrix_as_left, {bfloat16, lanes, Role::left}, {scores}), right);
  builder.append(Op::matrix_store, {}, {number(0), number(tile_size), chained}, 0, results.memory());
  barrier();
  output.store(thread * 4 + 256, results.load(thread * 4, 4));
  run(GetParam());

  for (int row = 0; row < tile_size; ++row) {
    std::array<float, tile_size> wanted{};
    for (int i = 0; i < 256; ++i)
      wanted[i / 16] += inputs[row * 32 + i % 16] * inputs[16 + i / 16 * 32 + i % 16];
    for (int column = 0; column < tile_size; ++column) {
      float sum = 0;
      for (int k = 0; k < tile_size; ++k)
        sum += from_bits(to_bits(wanted[k], bfloat16), bfloat16).as<float>() * inputs[16 + column * 32 + k];
      EXPECT_EQ(outputs[row * 16 + column], *std::max_element(wanted.begin(), wanted.end()));
      EXPECT_EQ(outputs[256 + row * 16 + column], sum);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(SubgroupSizes, Fragments, testing::Values(8, 32, 64));

TEST_F(SimulatedGpu, ReportsReadsPastTheEnd) {
  input.load(thread * 4 + 260, 4);
  expect_fault("thread 63 is out of bounds");
}

TEST_F(SimulatedGpu, ReportsWritesBeforeASharedArray) {
  builder.shared(int32, 8);
  builder.shared(int32, threads).store(thread - 1, thread);
  expect_fault("thread 0 is out of bounds");
}

TEST_F(SimulatedGpu, LanesPastTheCountTouchNothing) {
  output.store(0, input.load(508, 8, number(4)) + input.load(builder.iota(int64, 8) << 40, 8, number(0)));
  run();
  EXPECT_EQ(outputs[3], inputs[511]);
  EXPECT_EQ(outputs[4], 0);
  input.load(0, 4, number(5));
  expect_fault("the count 5");
}

TEST_F(SimulatedGpu, ReportsMisalignedVectorsOnAGpuAlone) {
  input.load(2, 4);
  expect_fault("misaligned");
  // A GPU with no subgroups, and then a CPU.
  expect_error<DeviceError>("misaligned", [&] { run(1); });
  builder.kernel().threads = 1;
  EXPECT_NO_THROW(run(1));
}

TEST_F(SimulatedGpu, ReportsMisalignedCopies) {
  copy_batch(builder.shared(float32, 512), 1, thread >= 0);
  expect_fault("misaligned");
}

TEST_F(SimulatedGpu, ReportsMisalignedTiles) {
  load_tile(staged(float16, 512), Role::left, number(0), 20);
  expect_fault("misaligned");
}

TEST_F(SimulatedGpu, ReportsTilesThatThreadsDisagreeOn) {
  load_tile(staged(float16, 512), Role::left, (thread & 1) * 8);
  expect_fault("not uniform");
}

TEST_F(SimulatedGpu, ReportsDivisionByZeroInActiveThreadsAlone) {
  builder.when(thread != 3, [&] { 1 / (thread - 3); });
  run();
  1 % (thread - 3);
  expect_fault("divided by zero");
}

TEST_F(SimulatedGpu, ReportsABarrierThatSomeThreadsMiss) {
  builder.when(thread != 40, [&] { barrier(); });
  expect_fault("not all threads reach");
}

TEST_F(SimulatedGpu, ReportsABarrierThatASubgroupMisses) {
  builder.when(thread >= 32, [&] { barrier(); });
  expect_fault("not all threads reach");
}

TEST_F(SimulatedGpu, ReportsAShuffleThatSomeThreadsMiss) {
  builder.when(thread < 16, [&] { builder.append(Op::shuffle_xor, {int32}, {thread}, 1); });
  expect_fault("not all threads reach");
}

TEST_F(SimulatedGpu, ReportsALoopThatWouldNeverEnd) {
  builder.loop(0, 4, thread, [](Value) {});
  expect_fault("step is not positive");
}

}  // namespace
}  // namespace raddle::ir
