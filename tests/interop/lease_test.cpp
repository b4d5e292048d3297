// What the bridges share, on a simulated GPU with no addresses. Frames end when the test says so.

#if RADDLE_WITH_INTERPRETER

#include "interop/lease.h"

#include <gmock/gmock.h>

#include <deque>

#include "fusion/engine_testing.h"

namespace raddle::interop {
namespace {

using runtime::Backend;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Frame final : runtime::Marker {
  bool done() const override {
    if (is_lost) throw DeviceError("the device was lost.");
    return is_done;
  }
  void synchronize() const override { is_done = true; }
  double seconds_since(const Marker& /*start*/) const override { return 0; }

  mutable bool is_done = false;
  bool is_lost = false;
};

auto refused(Refusal refusal, const char* detail) {
  return testing::Throws<BridgeError>(
      testing::AllOf(testing::Property(&BridgeError::refusal, refusal),
                     testing::Property(&BridgeError::what, HasSubstr(detail))));
}

class Leases : public EngineTest {
 protected:
  static constexpr std::int64_t count = 64;

  Tensor pending(float value) const { return full({count}, value - 1, float32, device_) + 1; }
  Lease lend(const Tensor& x, DType dtype = float32) const {
    return export_tensor(renderer_, x, x.shape(), {dtype});
  }
  auto lending(const Tensor& x, const Shape& shape, DType dtype = float32) const {
    return [=, this] { export_tensor(renderer_, x, shape, {dtype}); };
  }

  /// What a renderer would read.
  std::vector<float> read(const runtime::Binding& place, std::int64_t elements = count) const {
    std::vector<float> values(elements);
    stream_->download(values.data(), place, elements * size_of(float32));
    return values;
  }

  /// Submits a frame that reads `x`, and keeps nothing but where that is.
  runtime::Binding draw(const Tensor& x, const std::shared_ptr<Frame>& frame) const {
    const std::array leases = {lend(x)};
    pin(leases, frame);
    return binding_of(leases[0]);
  }

  /// Overwrites whatever memory of this size the allocator has to give.
  void churn() const {
    std::vector<Tensor> held(8);
    for (Tensor& x : held) eval(x = pending(-1));
  }

  /// A buffer of the renderer's that holds `count` times `value`.
  ForeignBuffer buffer_of(float value) const {
    Backend& backend = Backend::of(device_);
    constexpr std::int64_t bytes = count * sizeof(float);
    void* memory = backend.allocate(bytes);
    stream_->upload({memory, 0, bytes}, std::vector<float>(count, value).data(), bytes);
    return {.memory = memory,
            .size = bytes,
            .has_storage_usage = true,
            .identity = reinterpret_cast<std::uintptr_t>(memory),
            .owner = {memory, [&backend](void* freed) { backend.free(freed, bytes); }}};
  }
  Tensor wrap(const ForeignBuffer& buffer, const Shape& shape = {count},
              const WrapOptions& options = {}) const {
    return wrap_buffer(renderer_, buffer, shape, options);
  }

  Device device_{"interpreter:1"};
  Renderer renderer_{.device = device_, .offset_alignment = 32, .max_binding_bytes = 1024};
  std::unique_ptr<runtime::CommandStream> stream_ = Backend::of(device_).create_stream(false);
};

TEST_F(Leases, ShowPendingWorkWithNoCopy) {
  const Tensor x = reshape(arange(0, 64, 1, int32, device_) * 0.5, {8, 8});
  const std::int64_t copied = stats().bytes_copied;
  const Lease whole = lend(x);
  const std::int64_t launched = stats().kernels_launched;
  const Lease part = lend(slice(x, {Slice{2, 3}, Slice{0, 3}}));
  EXPECT_EQ(stats().bytes_copied, copied);
  EXPECT_EQ(stats().kernels_launched, launched);

  EXPECT_EQ(whole.shape(), (Shape{8, 8}));
  EXPECT_EQ(whole.dtype(), float32);
  EXPECT_EQ(whole.device(), device_);
  EXPECT_EQ(whole.byte_length(), 256);
  EXPECT_EQ(read(binding_of(whole)), x.to_vector<float>());
  EXPECT_EQ(part.byte_length(), 12);
  EXPECT_EQ(binding_of(part).memory, binding_of(whole).memory);
  EXPECT_THAT(read(binding_of(part), 3), ElementsAre(8, 8.5, 9));
}

TEST_F(Leases, NameTheStreamThatComputesThem) {
  const Lease first = lend(pending(1));
  Tensor x;
  const Stream other(device_);
  {
    const StreamScope scope(other);
    x = pending(2);
  }
  const Lease second = lend(x);
  EXPECT_THAT(read(binding_of(second)), Each(2));
  EXPECT_NE(&stream_of(second), &stream_of(first));
  EXPECT_EQ(&stream_of(lend(pending(3))), &stream_of(first));
}

TEST_F(Leases, EachRefusalHasItsOwnError) {
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  const Tensor x = pending(1);
  const Tensor square = reshape(x, {8, 8});
  EXPECT_THAT(lending(x, {8, 8}), refused(Refusal::shape_differs, "[64], but [8, 8]"));
  EXPECT_THAT(lending(sum(x), {}), refused(Refusal::shape_empty, "no axes"));
  EXPECT_THAT(lending(slice(x, {Slice{0, 0}}), {0}), refused(Refusal::shape_empty, "[0]"));
  EXPECT_THAT(lending(x, {-8, -8}), refused(Refusal::shape_empty, "[-8, -8]"));
  EXPECT_THAT(lending(x, {huge, huge, 2}), refused(Refusal::element_count_overflows, "element count"));
  EXPECT_THAT(lending(x, {huge, huge}), refused(Refusal::byte_count_overflows, "byte count"));
  EXPECT_THAT(lending(x.to_device(Device::cpu()), {count}), refused(Refusal::other_device, "on cpu"));
  EXPECT_THAT(lending(astype(x, int32), {count}), refused(Refusal::dtype_differs, "int32, not float32"));
  EXPECT_THAT(lending(x, {count}, float16), refused(Refusal::dtype_differs, "float32, not float16"));
  for (const Tensor& view : {matrix_transpose(square), flip(x), broadcast_to(x, {2, count})})
    EXPECT_THAT(lending(view, view.shape()), refused(Refusal::strided, "contiguous"));
  EXPECT_THAT(lending(ones({3}, float16, device_), {3}, float16), refused(Refusal::packed, "6 bytes"));
  EXPECT_THAT(lending(slice(x, {Slice{4, 8}}), {4}), refused(Refusal::misaligned_offset, "byte 16"));
  EXPECT_THAT(lending(ones({257}, float32, device_), {257}), refused(Refusal::over_binding_limit, "1028"));
  EXPECT_THROW(lending(Tensor(), {count})(), ValueError);

  EXPECT_EQ(lend(ones({256}, float32, device_)).byte_length(), 1024);
  EXPECT_EQ(lend(ones({2}, float16, device_), float16).byte_length(), 4);
}

TEST_F(Leases, AFailedResultIsNotLent) {
  const Tensor bad = take(pending(1), asarray({0, 64}, device_), 0);
  EXPECT_THROW(bad.to_vector<float>(), IndexError);
  EXPECT_THROW(lend(bad), IndexError);
}

TEST_F(Leases, AWriteGoesToACopyUntilTheLeaseEnds) {
  Tensor x = pending(1);
  {
    const Lease lease = lend(x);
    EXPECT_THROW(write_slice(x, {0}, 5, {.in_place = true}), ValueError);
    write_slice(x, {0}, 5);
    EXPECT_EQ(sum(x).item<float>(), count + 4);
    EXPECT_THAT(read(binding_of(lease)), Each(1));
  }
  const void* memory = binding_of(lend(x)).memory;
  write_slice(x, {1}, 5, {.in_place = true});
  EXPECT_EQ(binding_of(lend(x)).memory, memory);
}

TEST_F(Leases, AResultNeverTakesOverLeasedMemory) {
  Tensor x = pending(1);
  const Lease lease = lend(x);
  eval(x = x * 2);
  churn();
  trim();
  EXPECT_THAT(read(binding_of(lease)), Each(1));
}

TEST_F(Leases, APinOutlastsEveryHandleAndNoMore) {
  trim();
  const std::int64_t before = stats().bytes_in_use;
  const auto frame = std::make_shared<Frame>();
  Tensor x = pending(3);
  const runtime::Binding place = draw(x, frame);
  write_slice(x, {0}, 5);
  eval(x);
  x = {};
  churn();
  synchronize();
  trim();
  EXPECT_THAT(read(place), Each(3));
  EXPECT_EQ(stats().bytes_in_use - before, 256);
  frame->is_done = true;
  synchronize();
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST_F(Leases, MemoryIsFlatWithFramesInFlight) {
  std::deque<std::pair<std::shared_ptr<Frame>, runtime::Binding>> in_flight;
  const auto held = [] { return stats().bytes_in_use + stats().bytes_cached; };
  std::int64_t settled = 0;
  for (int number = 0; number < 200; ++number) {
    const auto frame = std::make_shared<Frame>();
    in_flight.emplace_back(frame, draw(pending(static_cast<float>(number)), frame));
    churn();
    if (in_flight.size() == 3) {
      EXPECT_THAT(read(in_flight.front().second), Each(number - 2));
      in_flight.front().first->is_done = true;
      in_flight.pop_front();
    }
    if (number == 10) settled = held();
  }
  EXPECT_EQ(held(), settled);
  for (const auto& [frame, place] : in_flight) frame->is_done = true;
}

TEST_F(Leases, ARendererThatNeverWaitsIsMadeTo) {
  std::vector<std::shared_ptr<Frame>> frames(100);
  for (auto& frame : frames) draw(pending(1), frame = std::make_shared<Frame>());
  EXPECT_TRUE(frames.front()->is_done);
  EXPECT_FALSE(frames.back()->is_done);
  for (const auto& frame : frames) frame->is_done = true;
}

TEST_F(Leases, ALostDeviceReleasesItsPins) {
  const std::int64_t before = stats().bytes_in_use;
  const auto frame = std::make_shared<Frame>();
  draw(pending(1), frame);
  frame->is_lost = true;
  trim();
  EXPECT_EQ(stats().bytes_in_use, before);
}

TEST_F(Leases, AWrapReadsAndWritesTheRenderersOwnBytes) {
  const ForeignBuffer buffer = buffer_of(2);
  const runtime::Binding place{buffer.memory, 0, buffer.size};
  const std::int64_t copied = stats().bytes_copied;
  Tensor x = wrap(buffer, {2, 4}, {.offset = 32});
  const Tensor earlier = x + 1;
  eval_into(x * 3, x);
  EXPECT_EQ(stats().bytes_copied, copied);
  EXPECT_EQ(binding_of(lend(x)).memory, buffer.memory);
  write_slice(x, {0}, 9);
  eval(x);

  std::vector<float> expected(count, 2);
  std::fill_n(expected.begin() + 8, 8, 6);
  EXPECT_EQ(read(place), expected);
  EXPECT_THAT(earlier.to_vector<float>(), Each(3));
}

TEST_F(Leases, AnOperationOnAWrapComesBeforeTheRenderersNextWrite) {
  const ForeignBuffer buffer = buffer_of(2);
  const Tensor doubled = wrap(buffer) * 2;
  stream_->fill({buffer.memory, 0, buffer.size}, 0, buffer.size);
  EXPECT_THAT(doubled.to_vector<float>(), Each(4));
}

TEST_F(Leases, TwoWrapsOfOneBufferAreKnownToOverlap) {
  const ForeignBuffer buffer = buffer_of(0);
  const Tensor whole = wrap(buffer);
  eval_into(astype(arange(0, 64, 1, int32, device_), float32), whole);
  const Tensor constant = wrap(buffer, {count}, {.constant = true});
  const Tensor queued = constant + 1;
  eval_into(flip(constant), whole);
  const std::vector<float> flipped = whole.to_vector<float>();
  const std::vector<float> earlier = queued.to_vector<float>();
  for (int i = 0; i < count; ++i) {
    EXPECT_EQ(flipped[i], count - 1 - i);
    EXPECT_EQ(earlier[i], i + 1);
  }
}

TEST_F(Leases, AWrapIsNotWrittenWhileLeasedOrReadOnly) {
  const ForeignBuffer buffer = buffer_of(2);
  const Tensor x = wrap(buffer);
  {
    const Lease lease = lend(x);
    EXPECT_THAT([&] { eval_into(pending(1), x); }, ThrowsMessage<ValueError>(HasSubstr("leased")));
  }
  EXPECT_THAT([&] { eval_into(pending(1), wrap(buffer, {count}, {.read_only = true})); },
              ThrowsMessage<ValueError>(HasSubstr("read-only")));
  EXPECT_THAT(x.to_vector<float>(), Each(2));
  eval_into(pending(1), x);
  EXPECT_THAT(x.to_vector<float>(), Each(1));
}

TEST_F(Leases, AWrapKeepsItsOwnersUntilItsReadersHaveRun) {
  ForeignBuffer buffer = buffer_of(2);
  auto owner = std::make_shared<int>();
  const std::array<std::weak_ptr<void>, 2> owners = {buffer.owner, owner};
  const Tensor doubled = wrap(buffer, {count}, {.constant = true, .owner = std::exchange(owner, {})}) * 2;
  buffer = {};
  for (const auto& kept : owners) EXPECT_FALSE(kept.expired());
  EXPECT_THAT(doubled.to_vector<float>(), Each(4));
  for (const auto& kept : owners) EXPECT_TRUE(kept.expired());
}

TEST_F(Leases, EachRefusalOfAWrapHasItsOwnError) {
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  ForeignBuffer buffer = buffer_of(0);
  const auto wrapping = [&](const Shape& shape, const WrapOptions& options = {}) {
    return [=, this] { wrap(buffer, shape, options); };
  };
  EXPECT_THAT(wrapping({}), refused(Refusal::shape_empty, "wrap_buffer"));
  EXPECT_THAT(wrapping({huge, huge, huge}), refused(Refusal::element_count_overflows, "wrap_buffer"));
  EXPECT_THAT(wrapping({huge, huge}), refused(Refusal::byte_count_overflows, "wrap_buffer"));
  EXPECT_THAT(wrapping({count + 1}), refused(Refusal::out_of_range, "260 bytes"));
  for (const std::int64_t offset : {std::int64_t{32}, std::int64_t{-32}, INT64_MAX - 31})
    EXPECT_THAT(wrapping({count}, {.offset = offset}), refused(Refusal::out_of_range, "of 256 bytes"));
  EXPECT_THAT(wrapping({1}, {.offset = 16}), refused(Refusal::misaligned_offset, "multiple of 32"));
  EXPECT_THAT(wrapping({3}, {.dtype = int8}), refused(Refusal::packed, "3 bytes"));
  EXPECT_THAT(wrapping({1}, {.dtype = float64}), ThrowsMessage<TypeError>(HasSubstr("no float64")));
  renderer_.offset_alignment = 4;
  renderer_.max_binding_bytes = 128;
  EXPECT_THAT(wrapping({1}, {.dtype = int64, .offset = 4}), refused(Refusal::misaligned_offset, "of 8"));
  EXPECT_THAT(wrapping({count}), refused(Refusal::over_binding_limit, "128"));
  buffer.has_storage_usage = false;
  EXPECT_THAT(wrapping({1}), refused(Refusal::no_storage_usage, "storage usage"));
}

}  // namespace
}  // namespace raddle::interop

#endif
