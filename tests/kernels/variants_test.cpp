// A program only ever runs the variant that wins. Here every variant that is offered runs, against plain
// loops.

#include <cmath>
#include <numeric>
#include <set>

#include "every_device.h"
#include "kernels/pending_problem.h"

namespace raddle {
namespace {

using runtime::Capabilities;

/// A tensor with its values on the host.
struct Input {
  Input(Tensor ready) : tensor(std::move(ready)), values(tensor.to_vector<double>()) {}

  Tensor tensor;
  std::vector<double> values;
};

class EveryVariant : public DeviceTest {
 protected:
  void SetUp() override {
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    DeviceTest::SetUp();
  }

  Tensor numbers(const Shape& shape, DType dtype) { return small_numbers(shape, dtype, device_, ++seed_); }

  /// Runs what a device of any size would be offered for `result`, with narrow and with wide indices.
  void check(const Tensor& result, const std::vector<double>& expected, double tolerance = 0) {
    PendingProblem pending(result);
    kernels::Problem& problem = pending.problem();
    kernels::Variants variants;
    for (const int compute_units : {1, 4, 132}) {
      Capabilities claimed = capabilities();
      if (claimed.native != runtime::NativeTarget::hopper) claimed.compute_units = compute_units;
      for (auto& variant : kernels::variants_for(problem, claimed)) variants.push_back(std::move(variant));
      claimed.native = runtime::NativeTarget::none;
      claimed.compute_units = compute_units;
      for (auto& variant : kernels::variants_for(problem, claimed)) variants.push_back(std::move(variant));
    }
    if (auto reference = kernels::reference_for(problem, capabilities());
        reference && expected.size() < 2000) {
      variants.push_back(std::move(reference));
    }

    fusion::Queue& queue = *fusion::Queue::current(device_);
    kernels::Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
    std::set<std::pair<std::string, DType>> done;
    for (const DType index_dtype : {problem.index_dtype, int64}) {
      problem.index_dtype = index_dtype;
      for (const std::unique_ptr<kernels::Variant>& variant : variants) {
        if (!done.emplace(variant->name(), index_dtype).second) continue;
        const bool is_new = names_.insert(variant->name()).second;
        const bool is_first_wide = index_dtype == int64 && !std::exchange(has_run_wide_, true);
        // Where kernels are slow to compile, each variant runs once, and one with wide indices.
        if (capabilities().software && !is_new && !is_first_wide) continue;
        SCOPED_TRACE(
            text("{}, {} indices, {} {}", variant->name(), index_dtype, result.dtype(), problem.extents));
        pending.fill_output(0xfe);
        ASSERT_NO_THROW(variant->build(problem, queue.backend()); variant->launch(problem, launcher));
        const std::vector<double> actual = pending.output().to_vector<double>();
        ASSERT_EQ(actual.size(), expected.size());
        for (std::size_t i = 0; i < actual.size(); ++i)
          ASSERT_NEAR(actual[i], expected[i], tolerance) << "at " << i;
      }
    }
  }

  /// How many different variants have run whose names contain `word`.
  int kinds_of(std::string_view word) const {
    return static_cast<int>(std::count_if(names_.begin(), names_.end(), [&](const auto& name) {
      return name.find(word) != std::string::npos;
    }));
  }

  /// Each row's sum of squares, and then the row less that sum, which takes a second pass.
  void check_rows(std::int64_t rows, std::int64_t length, DType dtype, bool across) {
    const Input x =
        across ? matrix_transpose(numbers({length, rows}, dtype)) : numbers({rows, length}, dtype);
    std::vector<double> sums(rows);
    std::vector<double> centred = x.values;
    for (std::size_t i = 0; i < x.values.size(); ++i) sums[i / length] += x.values[i] * x.values[i];
    for (std::size_t i = 0; i < x.values.size(); ++i) centred[i] -= sums[i / length];
    const auto total = [&] { return sum(square(astype(x.tensor, float32)), 1, keep_dims); };
    check(total(), sums);
    if (length > 50000) return;
    const Tensor two_passes = x.tensor - total();
    check(two_passes, centred);
  }

  /// `a @ b + bias`. Each of the layout's two bits transposes an operand.
  void check_product(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype, int layout) {
    const auto operand = [&](std::int64_t rows, std::int64_t columns, bool transposed) {
      return transposed ? matrix_transpose(numbers({columns, rows}, dtype)) : numbers({rows, columns}, dtype);
    };
    const Input a = operand(m, k, layout % 2 == 1);
    const Input b = operand(k, n, layout >= 2);
    const Input bias = numbers({n}, dtype);
    std::vector<double> expected(m * n);
    const double* left = a.values.data();
    const double* right = b.values.data();
    for (std::int64_t i = 0; i < m * n; ++i) {
      double total = bias.values[i % n];
      for (std::int64_t step = 0; step < k; ++step) total += left[i / n * k + step] * right[step * n + i % n];
      expected[i] = total;
    }
    SCOPED_TRACE(text("layout {}, depth {}", layout, k));
    const Tensor result = matmul(a.tensor, b.tensor) + bias.tensor;
    check(result, expected);
  }

  /// Two query heads on one key head.
  void check_attention(std::int64_t queries, std::int64_t keys, std::int64_t size, DType dtype, bool causal,
                       std::optional<DType> mask_dtype = {}) {
    constexpr double scale = 0.125;
    const Input q = numbers({1, 2, queries, size}, dtype);
    const Input k = numbers({1, 1, keys, size}, dtype);
    const Input v = numbers({1, 1, keys, size}, dtype);
    const Input mask = numbers({queries, keys}, mask_dtype.value_or(bool_));
    std::vector<double> expected(q.values.size());
    for (std::int64_t row = 0; row < 2 * queries; ++row) {
      double* out = &expected[row * size];
      double total = 0;
      for (std::int64_t key = 0; key < (causal ? row % queries + keys - queries + 1 : keys); ++key) {
        const double* query = &q.values[row * size];
        const double score = scale * std::inner_product(query, query + size, &k.values[key * size], 0.0);
        const double entry = mask.values[row % queries * keys + key];
        const double weight = std::exp(score) * (!mask_dtype           ? 1
                                                 : mask_dtype == bool_ ? entry
                                                                       : std::exp(entry));
        const double* value = &v.values[key * size];
        for (std::int64_t i = 0; i < size; ++i) out[i] += weight * value[i];
        total += weight;
      }
      for (std::int64_t i = 0; i < size && total > 0; ++i) out[i] /= total;
    }
    const Tensor result =
        nn::attention(q.tensor, k.tensor, v.tensor,
                      {.mask = mask_dtype ? mask.tensor : Tensor(), .causal = causal, .scale = scale});
    check(result, expected, dtype == bfloat16 ? 0.03 : dtype == float16 ? 0.004 : 1e-5);
  }

  /// Against the CPU's own kernel, which the Python suite compares with PyTorch.
  void check_attention_on(FunctionRef<Tensor(Device)> attend) {
    const std::vector<double> expected = attend(Device::cpu()).to_vector<double>();
    const Tensor result = attend(device_);
    // Its tables are kernels of their own.
    const fusion::Node& node = fusion::TensorAccess::node(result);
    std::vector<Tensor> operands;
    operands.reserve(node.inputs.size());
    for (const fusion::Input& input : node.inputs)
      operands.push_back(fusion::TensorAccess::make(*input.node, {}, {}, 0));
    fusion::Queue::current(device_)->flush(&node);
    check(result, expected, 0.004);
  }

  int seed_ = 0;
  std::set<std::string> names_;
  bool has_run_wide_ = false;
};

TEST_P(EveryVariant, Maps) {
  for (const Shape& shape : {Shape{1, 7}, Shape{1, 40000}, Shape{3, 6001}, Shape{300, 64}, Shape{1100, 3}}) {
    const Input x = numbers(shape, shape[0] == 300 ? bfloat16 : float32);
    const Input row = flip(numbers({shape[1]}, float32));
    std::vector<double> expected = x.values;
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] *= row.values[i % shape[1]];
    check(x.tensor * row.tensor, expected);
  }
}

TEST_P(EveryVariant, MapsOfShortRows) {
  if (!capabilities().is_gpu()) return;
  const std::int64_t rows = capabilities().native == runtime::NativeTarget::hopper ? 140001 : 1031;
  for (const auto& [length, dtype] : {std::pair{3, bfloat16}, {5, int64}, {11, int8}}) {
    const Input x = numbers({rows, length}, dtype);
    const Input scale = numbers({rows, 1}, dtype);
    std::vector<double> expected = x.values;
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] *= scale.values[i / length];
    check(x.tensor * scale.tensor, expected);
  }
  EXPECT_GE(kinds_of("short rows"), 2);
}

TEST_P(EveryVariant, PairedHalves) {
  if (!capabilities().is_gpu()) return;
  const std::int64_t heads = capabilities().native == runtime::NativeTarget::hopper ? 401 : 7;
  const Tensor stored = numbers({heads, 37, 2, 20}, float32);
  const Tensor table = numbers({37, 1, 20}, float32);
  for (const bool reduces : {false, true}) {
    const auto turn = [&](Device on) {
      Tensor x = stored.to_device(on);
      if (reduces) x = x - sum(x, {2, 3}, keep_dims);
      return x * table.to_device(on) - flip(x, 2);
    };
    const std::vector<double> expected = turn(Device::cpu()).to_vector<double>();
    check(turn(device_), expected);
  }
  EXPECT_GE(kinds_of("pairs"), 1);
}

TEST_P(EveryVariant, TransposedMaps) {
  // Whole tiles and ragged ones, each width of vector, and batches on either side of the transposed axis.
  const std::array<std::tuple<Shape, Shape, DType>, 6> cases = {{{{1, 1, 256, 128}, {0, 1, 3, 2}, float32},
                                                                 {{1, 72, 2, 136}, {0, 3, 2, 1}, bfloat16},
                                                                 {{1, 1, 136, 131}, {0, 1, 3, 2}, bfloat16},
                                                                 {{1, 3, 77, 72}, {0, 1, 3, 2}, int8},
                                                                 {{2, 38, 3, 75}, {0, 3, 2, 1}, float16},
                                                                 {{1, 1, 1000, 17}, {0, 1, 3, 2}, int64}}};
  for (const auto& [shape, order, dtype] : cases) {
    const Tensor stored = numbers(shape, dtype);
    const Tensor x = permute_dims(stored, order);
    const Tensor y = numbers(x.shape(), dtype);
    const Tensor row = numbers({x.shape(-1)}, dtype);
    const auto on_cpu = [](const Tensor& operand) { return operand.to_device(Device::cpu()); };
    const std::vector<double> expected =
        (permute_dims(on_cpu(stored), order) * on_cpu(y) + on_cpu(row)).to_vector<double>();
    const Tensor result = x * y + row;
    check(result, expected);
  }
  EXPECT_GE(kinds_of(capabilities().vector_lanes <= 16 ? "transposing blocks" : " down"), 2);
  EXPECT_GE(kinds_of("transposing 64"), capabilities().is_gpu() ? 1 : 0);
}

TEST_P(EveryVariant, Rolls) {
  constexpr std::int64_t rows = 9;
  constexpr std::int64_t length = 1001;
  const Tensor x = numbers({rows, length}, float32);
  std::vector<double> expected = x.to_vector<double>();
  for (auto row = expected.begin(); row != expected.end(); row += length)
    std::rotate(row, row + length - 3, row + length);
  check(roll(x, {3}, 1), expected);
  EXPECT_EQ(kinds_of("remap"), capabilities().is_gpu() ? 2 : 1);
}

TEST_P(EveryVariant, Rows) {
  for (const Shape& shape :
       {Shape{130, 3}, Shape{9, 33}, Shape{5, 1000}, Shape{2, 4104}, Shape{2, 17001}, Shape{1, 70000}}) {
    check_rows(shape[0], shape[1], shape[1] == 1000 ? float16 : float32, false);
  }
  for (const Shape& shape : {Shape{3, 5}, Shape{130, 37}, Shape{256, 20}, Shape{8, 3000}, Shape{33, 300}}) {
    check_rows(shape[0], shape[1], shape[0] == 256 ? bfloat16 : float32, true);
  }
  EXPECT_GE(kinds_of("row"), capabilities().is_gpu() ? 20 : 4);
}

TEST_P(EveryVariant, StagedRows) {
  if (!capabilities().async_copies) return;
  check_rows(2, 9000, bfloat16, false);
  check_rows(2, capabilities().native == runtime::NativeTarget::hopper ? 49004 : 12004, float32, false);
  EXPECT_GE(kinds_of("staged"), 2);
}

TEST_P(EveryVariant, Contractions) {
  const bool has_fragments = capabilities().matrix_fragments;
  const bool prefetches = has_fragments && !capabilities().async_copies;
  for (const DType dtype : {float32, capabilities().matrix_bfloat16 || !has_fragments ? bfloat16 : float16}) {
    // The plain tiles know nothing of subgroups, so one simulated GPU is enough for each of their dtypes.
    if (capabilities().simulated && dtype == float32 && !capabilities().async_copies) continue;
    for (int layout = 0; layout < 4; ++layout) {
      for (const int ragged : {0, 1}) {
        const DType own = dtype == bfloat16 && layout == 1 ? float16 : dtype;
        check_product(72 + ragged, (dtype == float32 ? 72 : 136) - ragged, 40 - 3 * ragged, own, layout);
        check_product(40 - ragged, 40 + ragged, 72 + ragged, own, layout);
      }
    }
  }
  // Deep enough to go round the ring of stages.
  check_product(72, 136, 168, float16, 2);
  check_product(8, 40, 328, float16, 0);
  for (const DType dtype : {float64, int32, int64}) {
    if (device_.supports(dtype)) check_product(73, 70, 19, dtype, 0);
  }
  EXPECT_GE(kinds_of("tiled"), !capabilities().is_gpu()                   ? 0
                               : capabilities().shared_bytes > (16 << 10) ? 3
                                                                          : 2);
  EXPECT_GE(kinds_of("tensor cores"), !has_fragments ? 0 : capabilities().shared_bytes > (32 << 10) ? 4 : 2);
  // With every limit of a simulated GPU known, so is the count.
  if (prefetches && capabilities().simulated) {
    EXPECT_EQ(kinds_of("prefetched"), capabilities().subgroup_size == 64 ? 4 : 5);
  }
}

TEST_P(EveryVariant, Attention) {
  check_attention(1, 300, 64, bfloat16, false);
  check_attention(3, 70, 24, float16, true, bool_);
  check_attention(20, 130, 40, float16, true);
  check_attention(2, 100, 5, float32, false, float32);
  check_attention(19, 9, 8, float32, true);
  check_attention(35, 70, 133, float32, false, bool_);
  EXPECT_GE(kinds_of("tiled"), !capabilities().is_gpu() ? 0 : capabilities().software ? 1 : 2);
  check_attention(70, 135, 16, float16, true);
  check_attention(67, 70, 72, bfloat16, false);
  check_attention(40, 33, 136, float16, true, float32);
  EXPECT_GE(kinds_of("flash"), !capabilities().matrix_rows                ? 0
                               : capabilities().shared_bytes < (64 << 10) ? 2
                                                                          : 8);
}

TEST_P(EveryVariant, AttentionOptions) {
  if (!capabilities().matrix_rows) return;
  const auto halves = [](const Shape& shape, Device device, int seed) {
    return small_numbers(shape, float16, device, seed);
  };
  check_attention_on([&](Device on) {
    const Tensor slopes = asarray({0.01F, -0.02F}, on);
    const auto alibi = [&](const Tensor& score, const Tensor& /*batch*/, const Tensor& head,
                           const Tensor& query,
                           const Tensor& key) { return score + take(slopes, head) * (key - query); };
    return nn::attention(halves({1, 2, 130, 16}, on, 1), halves({1, 1, 300, 16}, on, 2),
                         halves({1, 1, 300, 16}, on, 3),
                         {.causal = true,
                          .sinks = slopes,
                          .score_function = alibi,
                          .block_mask = astype(asarray({1, 0, 1, 0, 1, 1}, {1, 1, 2, 3}, on), bool_)});
  });
  check_attention_on([&](Device on) {
    const Tensor table = astype(arange(24, int32, on) * 7 % 24, int64);
    return nn::attention(halves({140, 2, 16}, on, 1), halves({24, 1, 16, 16}, on, 2),
                         halves({24, 1, 16, 16}, on, 3),
                         {.window = {150, 0},
                          .soft_cap = 3,
                          .key_lengths = asarray({190, 21}, on),
                          .query_offsets = asarray({0, 135, 139}, on),
                          .page_table = reshape(table, {2, 12})});
  });
  for (const std::int64_t heads : {3, 20, 40}) {
    check_attention_on([&](Device on) {
      return nn::latent_attention(halves({1, heads, 1, 328}, on, 1), halves({1, 1, 70, 328}, on, 2), 264);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, EveryVariant,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "subgroups_of_64",
                                                                     "opaque_fragments", "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle
