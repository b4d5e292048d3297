// Every variant of the scan and of the GPU's short sort, against the standard library.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "every_device.h"
#include "kernels/pending_problem.h"
#include "raddle/scan.h"
#include "raddle/sort.h"

namespace raddle {
namespace {

using testing::Contains;
using testing::HasSubstr;

class ScanAndSortVariants : public DeviceTest {
 protected:
  /// Runs what a small and a large device would be offered. Where kernels are slow to compile, only the last.
  void check(const Tensor& result, const std::vector<int>& expected) {
    PendingProblem pending(result);
    kernels::Variants variants;
    for (const int compute_units : {1, 132}) {
      runtime::Capabilities claimed = capabilities();
      claimed.compute_units = compute_units;
      for (auto& variant : kernels::variants_for(pending.problem(), claimed))
        variants.push_back(std::move(variant));
    }
    if (capabilities().software) variants.erase(variants.begin(), variants.end() - 1);
    fusion::Queue& queue = *fusion::Queue::current(device_);
    kernels::Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
    std::set<std::string> done;
    for (const auto& variant : variants) {
      if (!done.insert(variant->name()).second) continue;
      // Every other one gets wide indices.
      if (capabilities().is_gpu()) pending.problem().index_dtype = done.size() % 2 == 0 ? int64 : int32;
      pending.fill_output(0xfe);
      variant->build(pending.problem(), queue.backend());
      variant->launch(pending.problem(), launcher);
      EXPECT_TRUE(pending.output().to_vector<int>() == expected) << variant->name();
    }
    names_.merge(done);
  }

  void check_scan(const Shape& shape, int axis) {
    const Tensor x = small_numbers(shape, int32, device_, 1);
    std::vector<int> sums = x.to_vector<int>();
    const std::int64_t stride = x.strides()[axis];
    for (std::int64_t i = 0; i < x.size(); ++i)
      sums[i] += i / stride % shape[axis] > 0 ? sums[i - stride] : 0;
    check(cumulative_sum(x, axis, {.dtype = int32}), sums);
  }

  void check_top_k(std::int64_t rows, int length, int k) {
    const Tensor x = small_numbers({rows, length}, bfloat16, device_, 2);
    const std::vector<int> values = x.to_vector<int>();
    std::vector<int> expected;
    std::vector<int> order(length);
    for (const int* row = values.data(); row < values.data() + values.size(); row += length) {
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return row[a] > row[b]; });
      expected.insert(expected.end(), order.begin(), order.begin() + k);
    }
    const Tensor indices = top_k(x, k).indices;
    check(indices, expected);
  }

  std::set<std::string> names_;
};

TEST_P(ScanAndSortVariants, Scans) {
  check_scan({35, 1100}, 1);
  check_scan({1, 70000}, 1);
  check_scan({300, 260}, 0);
  if (capabilities().software) return;
  EXPECT_THAT(names_, Contains(testing::Not(testing::EndsWith("parts 1"))));
  if (capabilities().native != runtime::NativeTarget::hopper) return;
  // Enough tiles for three levels of totals.
  check_scan({2, 9'000'001}, 1);
  EXPECT_THAT(names_, Contains(HasSubstr("hopper")));
}

TEST_P(ScanAndSortVariants, ShortSorts) {
  check_top_k(19, 60, 5);
  check_top_k(3, 500, 500);
  if (!capabilities().is_gpu() || capabilities().software) return;
  for (const char* method : {"counting", "digits"}) EXPECT_THAT(names_, Contains(HasSubstr(method)));
  if (capabilities().subgroup_size > 1) {
    EXPECT_THAT(names_, Contains(HasSubstr("extraction")));
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, ScanAndSortVariants,
                         testing::ValuesIn(DeviceTest::runtimes_and({"subgroups_of_32", "subgroups_of_64",
                                                                     "baseline"})),
                         DeviceTest::name);

}  // namespace
}  // namespace raddle
