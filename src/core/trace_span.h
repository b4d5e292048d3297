#pragma once

#include <string>
#include <string_view>

#include "core/observers.h"

namespace raddle {

/// Its lifetime is a range on this thread, in the trace and for NVTX.
class TraceSpan {
 public:
  TraceSpan(const char* category, std::string_view name) {
    if (is_observed()) begin(category, name);
  }
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan() {
    if (category_ != nullptr) end();
  }

  void add(std::string_view key, std::string_view value);

 private:
  void begin(const char* category, std::string_view name);
  void end() noexcept;

  const char* category_ = nullptr;
  bool is_annotated_ = false;
  double start_ = 0;
  std::string name_;
  std::string arguments_;
};

}  // namespace raddle
