#pragma once

#include <functional>
#include <vector>

#include "runtime/backend.h"

namespace raddle::runtime {

/// A stream that runs nothing, and keeps its commands for later. It refuses those that involve the host.
class CommandList final : public CommandStream {
 public:
  void launch(const Executable& executable, const Launch& launch) override;
  void copy(const Binding& destination, const Binding& source, std::int64_t bytes) override;
  void fill(const Binding& destination, std::uint8_t byte, std::int64_t bytes) override;

  void upload(const Binding& /*to*/, const void* /*from*/, std::int64_t /*bytes*/) override { refuse(); }
  void download(void* /*to*/, const Binding& /*from*/, std::int64_t /*bytes*/) override { refuse(); }
  std::unique_ptr<Marker> record(bool /*timed*/) override { refuse(); }
  void wait(const Marker& /*marker*/) override { refuse(); }
  void synchronize() override { refuse(); }
  void call_library(FunctionRef<void(void*)> /*call*/) override { is_whole_ = false; }

  /// False if another library was to be called, whose commands cannot be kept.
  bool is_whole() const { return is_whole_; }
  void play(Commands& target) const;
  std::int64_t launches() const { return launches_; }

 private:
  [[noreturn]] static void refuse();

  std::vector<std::function<void(Commands&)>> commands_;
  std::int64_t launches_ = 0;
  bool is_whole_ = true;
};

}  // namespace raddle::runtime
