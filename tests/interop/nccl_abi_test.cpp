// Compares our declarations of NCCL's ABI with the real header's.

#include <gtest/gtest.h>

#if __has_include(<nccl.h>) && __has_include(<crt/host_config.h>)

#include <nccl.h>

#include <vector>

#include "interop/distributed/nccl_api.h"
#include "raddle/distributed.h"
#include "signature_sizes.h"

namespace {

namespace own = raddle::interop::nccl;

TEST(NcclAbi, FunctionsMatch) {
#define RADDLE_COMPARE(ours, theirs) EXPECT_EQ(sizes_in(own::Api().ours), sizes_in(decltype (&(theirs))()))
  RADDLE_COMPARE(error_string, ncclGetErrorString);
  RADDLE_COMPARE(get_unique_id, ncclGetUniqueId);
  RADDLE_COMPARE(init_rank, ncclCommInitRank);
  RADDLE_COMPARE(all_reduce, ncclAllReduce);
  RADDLE_COMPARE(reduce_scatter, ncclReduceScatter);
  RADDLE_COMPARE(all_gather, ncclAllGather);
  RADDLE_COMPARE(broadcast, ncclBroadcast);
  RADDLE_COMPARE(send, ncclSend);
  RADDLE_COMPARE(receive, ncclRecv);
  RADDLE_COMPARE(start_group, ncclGroupStart);
  RADDLE_COMPARE(end_group, ncclGroupEnd);
#undef RADDLE_COMPARE
}

TEST(NcclAbi, NumbersMatch) {
  using raddle::distributed::Reduction;
  const auto numbers = [](auto... values) { return std::vector{static_cast<int>(values)...}; };
  using enum own::DataType;
  EXPECT_EQ(numbers(uint8, int32, int64, float32, float64),
            numbers(ncclUint8, ncclInt32, ncclInt64, ncclFloat32, ncclFloat64));
  EXPECT_EQ(numbers(Reduction::sum, Reduction::prod, Reduction::max, Reduction::min, own::Result::success),
            numbers(ncclSum, ncclProd, ncclMax, ncclMin, ncclSuccess));
}

}  // namespace

#else

TEST(NcclAbi, Matches) { GTEST_SKIP() << "nccl.h or the CUDA toolkit's headers were not found."; }

#endif
