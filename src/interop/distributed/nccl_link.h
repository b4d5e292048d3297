#pragma once

#include <string>
#include <string_view>

#include "interop/distributed/exchange.h"
#include "interop/distributed/nccl_api.h"

namespace raddle::interop {

/// One GPU's connection to those of the other ranks. The GPU must be current in every call.
class NcclLink {
 public:
  /// `"nccl"` or `"rccl"`; empty for a runtime that has neither.
  static std::string_view library_for(std::string_view runtime);

  /// Loads the runtime's library, from `path` unless that is empty. Throws DeviceError, as the rest does.
  NcclLink(std::string_view runtime, const std::string& path);

  /// One rank makes it, and all join with it.
  nccl::UniqueId make_id() const;
  void join(const nccl::UniqueId& id, int rank, int ranks);
  /// Puts the exchange on the stream. A rank passes null for what it does not give or get.
  void run(const Exchange& exchange, std::byte* input, std::byte* output, nccl::Stream stream) const;

 private:
  void check(nccl::Result result, const char* action) const;
  void all_to_all(std::int64_t bytes, const std::byte* input, std::byte* output, nccl::Stream stream) const;

  std::string_view name_;
  nccl::Api api_ = {};
  nccl::Comm communicator_ = nullptr;
  int ranks_ = 0;
};

}  // namespace raddle::interop
