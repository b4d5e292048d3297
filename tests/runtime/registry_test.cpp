#include <gmock/gmock.h>

#include "raddle/device.h"
#include "raddle/error.h"

namespace raddle {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Registry, NamesLeadBackToTheirDevices) {
  EXPECT_EQ(devices().at(0), Device::cpu());
  EXPECT_EQ(Device("cpu:0"), Device::cpu());
  EXPECT_THAT(devices(), testing::Contains(Device::best()));
  for (const Device device : devices()) {
    EXPECT_EQ(Device(device.name()), device);
    EXPECT_NE(device.runtime_name(), "interpreter");
  }
}

TEST(Registry, AMalformedNameListsTheKnownOnes) {
  for (const char* name : {"", "gpu", "CPU", "cpu:", "cpu:-1", "cpu:0x", ":0", "cpu:99999999999999999999"}) {
    EXPECT_THAT([&] { return Device(name); },
                ThrowsMessage<ValueError>(HasSubstr("cpu, webgpu, vulkan, metal, hip, cuda")))
        << name;
  }
}

TEST(Registry, AnAbsentDeviceSaysWhy) {
  EXPECT_THAT([] { return Device("cpu:1"); },
              ThrowsMessage<DeviceError>(HasSubstr("the last such device is cpu")));
  for (const RuntimeStatus& status : runtimes()) {
    EXPECT_EQ(status.available, status.reason.empty());
    if (status.available) continue;
    EXPECT_THAT([&] { return Device(status.name); }, ThrowsMessage<DeviceError>(HasSubstr(status.reason)));
  }
}

}  // namespace
}  // namespace raddle
