#pragma once

#include "runtime/vulkan/queue.h"

namespace raddle::runtime::vulkan {

/// Makes a device's markers, and keeps the queries that hold their timestamps.
class Markers {
 public:
  Markers(Context& context, Queue& queue) : context_(context), queue_(queue) {}

  std::unique_ptr<Marker> at(Serial serial);
  std::unique_ptr<Marker> timed();
  /// Whether it is a point in this device's queue.
  bool owns(const Marker& marker) const;

 private:
  class Point;
  struct Query {
    VkQueryPool pool = nullptr;
    std::uint32_t index = 0;
  };

  Query take_query();

  Context& context_;
  Queue& queue_;
  std::mutex mutex_;
  std::size_t query_count_ = 0;
  std::vector<Query> spare_queries_;
};

}  // namespace raddle::runtime::vulkan
