#pragma once

#include <utility>

#include "runtime/host_backend.h"

namespace raddle {

class IdleMarker final : public runtime::Marker {
 public:
  bool done() const override { return true; }
  void synchronize() const override {}
  double seconds_since(const Marker& /*start*/) const override { return 1; }
};

class IdleStream : public runtime::CommandStream {
 public:
  void launch(const runtime::Executable& /*kernel*/, const runtime::Launch& /*launch*/) override {}
  void upload(const runtime::Binding& /*to*/, const void* /*from*/, std::int64_t /*bytes*/) override {}
  void download(void* /*to*/, const runtime::Binding& /*from*/, std::int64_t /*bytes*/) override {}
  void copy(const runtime::Binding& /*to*/, const runtime::Binding& /*from*/,
            std::int64_t /*bytes*/) override {}
  void fill(const runtime::Binding& /*to*/, std::uint8_t /*byte*/, std::int64_t /*bytes*/) override {}
  std::unique_ptr<runtime::Marker> record(bool /*timed*/) override { return std::make_unique<IdleMarker>(); }
  void wait(const runtime::Marker& /*marker*/) override {}
  void synchronize() override {}
};

/// A device that holds nothing and runs nothing, on which the library still plans, chooses and builds. Like
/// any backend, it must live as long as the process.
class IdleBackend : public runtime::HostBackend {
 public:
  IdleBackend(DeviceInfo info, const runtime::Capabilities& capabilities)
      : HostBackend("compile-only"), info_(std::move(info)), capabilities_(capabilities) {}

  const runtime::Capabilities& capabilities() const final { return capabilities_; }
  DeviceInfo info() const final { return info_; }
  void* allocate(std::int64_t /*bytes*/) override { return reinterpret_cast<void*>(alignment); }
  void free(void* /*memory*/, std::int64_t /*bytes*/) noexcept override {}
  std::unique_ptr<runtime::CommandStream> create_stream(bool /*is_default*/) override {
    return std::make_unique<IdleStream>();
  }
  std::unique_ptr<runtime::Executable> build(const ir::Kernel& /*kernel*/) override {
    return std::make_unique<runtime::Executable>();
  }

 private:
  DeviceInfo info_;
  runtime::Capabilities capabilities_;
};

}  // namespace raddle
