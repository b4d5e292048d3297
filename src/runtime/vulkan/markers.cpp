#include "runtime/vulkan/markers.h"

#include "core/fail.h"

namespace raddle::runtime::vulkan {

class Markers::Point final : public Marker {
 public:
  Point(Markers& for_owner, Serial reached) : owner(for_owner), serial(reached) {}
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;
  ~Point() override {
    if (query.pool == nullptr) return;
    const std::lock_guard lock(owner.mutex_);
    owner.spare_queries_.push_back(query);
  }

  bool done() const override { return owner.queue_.is_done(serial); }
  void synchronize() const override { owner.queue_.wait(serial); }

  double seconds_since(const Marker& start) const override {
    if (!owner.owns(start)) fail<ValueError>("vulkan: cannot time from an event of another device.");
    const auto& earlier = static_cast<const Point&>(start);
    if (query.pool == nullptr) return std::chrono::duration<double>(host_time - earlier.host_time).count();
    // The counter wraps at its own width.
    const Card& card = owner.context_.card;
    const std::uint32_t unused_bits = 64 - card.timestamp_bits;
    const auto elapsed = static_cast<std::int64_t>((ticks() - earlier.ticks()) << unused_bits) >> unused_bits;
    return static_cast<double>(elapsed) * card.limits.timestampPeriod * 1e-9;
  }

  Markers& owner;
  Serial serial;
  Query query;
  std::chrono::steady_clock::time_point host_time;  ///< For a queue that has no timestamps.

 private:
  std::uint64_t ticks() const {
    Context& context = owner.context_;
    context.require_working();
    std::uint64_t value = 0;
    const VkResult result =
        context.vk.vkGetQueryPoolResults(context.device, query.pool, query.index, 1, sizeof value, &value,
                                         sizeof value, VK_QUERY_RESULT_64_BIT);
    context.check(result, "read a timestamp");
    if (result != VK_SUCCESS) fail<DeviceError>("vulkan: the timestamp of a finished event is missing.");
    return value;
  }
};

std::unique_ptr<Marker> Markers::at(Serial serial) { return std::make_unique<Point>(*this, serial); }

bool Markers::owns(const Marker& marker) const {
  const auto* point = dynamic_cast<const Point*>(&marker);
  return point != nullptr && &point->owner == this;
}

Markers::Query Markers::take_query() {
  constexpr std::uint32_t pool_size = 256;
  const std::lock_guard lock(mutex_);
  if (spare_queries_.empty()) {
    const VkQueryPoolCreateInfo request{.queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = pool_size};
    auto* pool = context_.create<VkQueryPool>(context_.vk.vkCreateQueryPool, context_.vk.vkDestroyQueryPool,
                                              request, "create timestamps");
    // Room for all of them, so that a destructor can give one back without allocating.
    spare_queries_.reserve(query_count_ += pool_size);
    for (std::uint32_t index = 0; index < pool_size; ++index) spare_queries_.push_back({pool, index});
  }
  const Query query = spare_queries_.back();
  spare_queries_.pop_back();
  return query;
}

std::unique_ptr<Marker> Markers::timed() {
  auto point = std::make_unique<Point>(*this, 0);
  if (context_.card.timestamp_bits == 0) {
    queue_.finish();
    point->host_time = std::chrono::steady_clock::now();
    return point;
  }
  const Query query = point->query = take_query();
  point->serial = queue_.record_alone([&](VkCommandBuffer commands) {
    context_.vk.vkCmdResetQueryPool(commands, query.pool, query.index, 1);
    context_.vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query.pool, query.index);
  });
  return point;
}

}  // namespace raddle::runtime::vulkan
