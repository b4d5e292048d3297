#include "raddle/stream.h"

#include <gtest/gtest.h>

#include "raddle/creation.h"
#include "raddle/error.h"
#include "runtime/host_backend.h"

namespace raddle {
namespace {

using runtime::Binding;

/// A device that runs nothing, and notes what its streams are asked.
class Witness final : public runtime::HostBackend {
 public:
  Witness() : HostBackend("witness") {}

  static Witness& adopt() {
    return static_cast<Witness&>(Backend::of(runtime::register_adopted(std::make_unique<Witness>())));
  }

  const runtime::Capabilities& capabilities() const override { return capabilities_; }
  DeviceInfo info() const override { return {}; }
  void* allocate(std::int64_t) override { return nullptr; }
  void free(void*, std::int64_t) noexcept override {}
  std::unique_ptr<runtime::Executable> build(const ir::Kernel&) override { return nullptr; }
  std::unique_ptr<runtime::CommandStream> create_stream(bool) override {
    return std::make_unique<Commands>(*this);
  }

  int submissions = 0;
  int waits = 0;
  bool is_lost = false;

 private:
  struct Commands final : runtime::CommandStream {
    explicit Commands(Witness& owner) : witness(owner) {}

    void launch(const runtime::Executable&, const runtime::Launch&) override {}
    void upload(const Binding&, const void*, std::int64_t) override {}
    void download(void*, const Binding&, std::int64_t) override {}
    void copy(const Binding&, const Binding&, std::int64_t) override {}
    void fill(const Binding&, std::uint8_t, std::int64_t) override {}
    std::unique_ptr<runtime::Marker> record(bool) override { return nullptr; }
    void wait(const runtime::Marker&) override {}
    void submit() override { ++witness.submissions; }
    void synchronize() override {
      if (witness.is_lost) throw DeviceError("witness: the device is lost.");
      ++witness.waits;
    }

    Witness& witness;
  };

  runtime::Capabilities capabilities_ = {.simulated = true};
};

TEST(Streams, EvalAndFlushStartAHeldBatch) {
  Witness& witness = Witness::adopt();
  const Stream stream(witness.device());
  const StreamScope scope(stream);
  eval(empty({0}, float32, witness.device()));
  EXPECT_EQ(witness.submissions, 1);
  stream.flush();
  EXPECT_EQ(witness.submissions, 2);
}

TEST(Streams, ALostDeviceFailsTheWaitForAllOnceAndItsOwnWaitAlways) {
  Witness& lost = Witness::adopt();
  Witness& working = Witness::adopt();
  const Stream first(lost.device());
  const Stream second(working.device());
  lost.is_lost = true;
  EXPECT_THROW(synchronize(), DeviceError);
  EXPECT_EQ(working.waits, 1);
  EXPECT_NO_THROW(synchronize());
  EXPECT_THROW(first.synchronize(), DeviceError);
}

}  // namespace
}  // namespace raddle
