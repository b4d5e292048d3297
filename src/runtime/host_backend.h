#pragma once

#include <forward_list>
#include <mutex>

#include "runtime/backend.h"

// What the devices whose memory handles are host addresses have in common.

namespace raddle::runtime {

/// Finishes each command before it returns.
class HostStream : public CommandStream {
 public:
  void upload(const Binding& destination, const void* source, std::int64_t bytes) final;
  void download(void* destination, const Binding& source, std::int64_t bytes) final;
  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) final;
  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) final;

  std::unique_ptr<Marker> record(bool timed) final;
  void wait(const Marker& marker) final { marker.synchronize(); }
  void synchronize() final {}

 protected:
  /// Where a command that touches `bytes` of the binding starts.
  virtual std::byte* locate(const Binding& binding, std::int64_t /*bytes*/) const {
    return binding.address();
  }
};

class HostBackend : public Backend {
 public:
  explicit HostBackend(std::string_view name, int index = 0) : Backend(name, index, index > 0) {}

  SharedWords allocate_shared_words(int count) override;

 protected:
  static constexpr std::int64_t alignment = 256;

 private:
  std::mutex words_mutex_;
  std::forward_list<std::vector<std::int32_t>> words_;
};

}  // namespace raddle::runtime
