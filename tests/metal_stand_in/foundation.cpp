// Foundation, and the one query of IOKit's registry.

#include "metal_stand_in/foundation.h"

namespace metal_stand_in {
namespace {

struct ProcessInfo final : Object {};
struct SystemVersion {
  long major, minor, patch;
};
struct Number final : Object {
  int value = 0;
};

constexpr unsigned gpu_service = 7;

void require_class(const Class& receiver, const char* name) {
  require(receiver.name == name, "a class method was sent to", receiver.name);
}

}  // namespace

void define_foundation() {
  for (const char* name : {"NSString", "NSArray", "NSURL", "NSProcessInfo"}) define_class(name);
  define("new", [](Class& self) {
    require(self.create != nullptr, "new was sent to", self.name);
    return owned(self.create());
  });
  define("respondsToSelector:", [](Object& /*self*/, const Selector* selector) {
    return selector->since_version <= settings().system_version;
  });
  define("stringWithUTF8String:", [](Class& self, const char* text) {
    require_class(self, "NSString");
    return string(text);
  });
  define("UTF8String", [](String& self) { return self.text.c_str(); });
  define("intValue", [](Number& self) { return self.value; });
  define("localizedDescription", [](Error& self) { return string(self.description); });
  define("fileURLWithPath:", [](Class& self, Id path) {
    require_class(self, "NSURL");
    const auto url = std::make_shared<Url>();
    url->path = find<String>(path)->text;
    return autoreleased(url);
  });

  define("arrayWithObject:", [](Class& self, Id element) {
    require_class(self, "NSArray");
    const auto array = std::make_shared<Array>();
    array->elements.push_back(find_object(element));
    return autoreleased(array);
  });
  define("count", [](Array& self) -> UInteger { return self.elements.size(); });
  define("objectAtIndex:", [](Array& self, UInteger index) { return autoreleased(self.elements.at(index)); });

  define("processInfo", [](Class& self) {
    require_class(self, "NSProcessInfo");
    return autoreleased(std::make_shared<ProcessInfo>());
  });
  define("operatingSystemVersionString", [](ProcessInfo& /*self*/) {
    return string("Version " + std::to_string(settings().system_version));
  });
  define("isOperatingSystemAtLeastVersion:",
         [](ProcessInfo& /*self*/, SystemVersion least) { return settings().system_version >= least.major; });
}

STAND_IN_EXPORT Id IOServiceMatching(const char* name) {
  const auto lock = enter();
  return owned(std::make_shared<String>(name));
}

extern "C" void objc_release(Id id);

STAND_IN_EXPORT unsigned IOServiceGetMatchingService(unsigned /*port*/, Id matching) {
  const auto lock = enter();
  const bool is_gpu = find<String>(matching)->text == "AGXAccelerator";
  objc_release(matching);
  return is_gpu ? gpu_service : 0;
}

STAND_IN_EXPORT Id IORegistryEntryCreateCFProperty(unsigned service, Id key, void* /*allocator*/,
                                                   unsigned /*options*/) {
  const auto lock = enter();
  if (service != gpu_service || find<String>(key)->text != "gpu-core-count") return Id::nil;
  const auto cores = std::make_shared<Number>();
  cores->value = 10;
  return owned(cores);
}

STAND_IN_EXPORT int IOObjectRelease(unsigned service) {
  require(service == gpu_service, "an unknown service was released");
  return 0;
}

}  // namespace metal_stand_in
