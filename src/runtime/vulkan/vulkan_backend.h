#pragma once

#include "runtime/vulkan/session.h"

namespace raddle::runtime::vulkan {

class VulkanBackend final : public Backend {
 public:
  /// Unless it is given a renderer's device, it makes its own at first use.
  VulkanBackend(const Api& instance, int index, Card card, const DeviceHandles& adopted = {});

  /// Opens the device if it is not open yet. That may take matrices from the capabilities, which the layers
  /// above ask about only once they have a stream.
  Session& session();
  bool is_adopted() const { return is_adopted_; }

  const Capabilities& capabilities() const override { return card_.capabilities; }
  DeviceInfo info() const override;
  void* allocate(std::int64_t bytes) override { return session().heap.allocate(bytes); }
  void free(void* memory, std::int64_t bytes) noexcept override;
  SharedWords allocate_shared_words(int count) override;
  std::unique_ptr<CommandStream> create_stream(bool /*is_default*/) override {
    return session().create_stream();
  }
  std::unique_ptr<Executable> build(const ir::Kernel& kernel) override;
  std::unique_ptr<Executable> build_hand_written(const codegen::HandWritten& kernel) override;
  std::string_view language() const override { return "glsl"; }
  std::string source_of(const ir::Kernel& kernel) override;

 private:
  Api instance_;
  Card card_;
  DeviceHandles handles_;
  bool is_adopted_ = handles_.is_adopted;
  mutable std::mutex opening_;
  std::unique_ptr<Session> session_;
};

}  // namespace raddle::runtime::vulkan
