#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <typeinfo>

#include "metal_stand_in/controls.h"

#define STAND_IN_EXPORT extern "C" [[gnu::visibility("default")]]

// An Objective-C runtime that checks what the real one takes on trust. It shares no declaration with the
// library.

namespace metal_stand_in {

/// A number that is never used twice, so a message to a freed object is always noticed.
enum class Id : std::uintptr_t { nil };
using UInteger = unsigned long;

inline Settings& settings() { return metal_stand_in_controls()->settings; }
inline Counts& counts() { return metal_stand_in_controls()->counts; }

/// Ends the process unless `rule` holds.
void require(bool rule, const char* otherwise, const std::string& detail = "");

struct Object : std::enable_shared_from_this<Object> {
  Object() { ++counts().live_objects; }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() { --counts().live_objects; }
};

/// A reference that the caller has to release, and one that the thread's pool releases.
Id owned(std::shared_ptr<Object> object);
Id autoreleased(std::shared_ptr<Object> object);

std::shared_ptr<Object> find_object(Id id);
template <typename T>
std::shared_ptr<T> find(Id id) {
  std::shared_ptr<T> object = std::dynamic_pointer_cast<T>(find_object(id));
  require(object != nullptr, "an object is not of the expected class", typeid(T).name());
  return object;
}

struct String final : Object {
  explicit String(std::string value) : text(std::move(value)) {}
  std::string text;
};
inline Id string(std::string text) { return autoreleased(std::make_shared<String>(std::move(text))); }

struct Error final : Object {
  explicit Error(std::string reason) : description(std::move(reason)) {}
  std::string description;
};
inline Id error(std::string reason) { return autoreleased(std::make_shared<Error>(std::move(reason))); }

struct Class final : Object {
  std::string name;
  std::shared_ptr<Object> (*create)() = nullptr;
};
void define_class(const std::string& name, std::shared_ptr<Object> (*create)() = nullptr);

struct Selector {
  void (*method)() = nullptr;  ///< `objc_msgSend` jumps here.
  std::string name;
  int since_version = 0;
};
Selector& selector_named(const std::string& name);

/// One call at a time is inside the stand-in.
std::unique_lock<std::recursive_mutex> enter();

template <typename Body, typename Result, typename Receiver, typename... Parameters>
auto method_of(Result (Body::*)(Receiver&, Parameters...) const) {
  return +[](Id receiver, const Selector* selector, Parameters... arguments) -> Result {
    if (receiver == Id::nil) return Result();
    const auto lock = enter();
    const auto object = std::dynamic_pointer_cast<Receiver>(find_object(receiver));
    require(object && selector->since_version <= settings().system_version, "unrecognized selector",
            selector->name);
    if (selector->name == settings().failing) return Result();
    return Body()(*object, arguments...);
  };
}

/// `Body` is a lambda whose first parameter is the receiver.
template <typename Body>
void define(const std::string& name, Body /*body*/, int since_version = 0) {
  selector_named(name).method = reinterpret_cast<void (*)()>(method_of(&Body::operator()));
  selector_named(name).since_version = since_version;
}

void define_foundation();
void define_device();
void define_pipelines();
void define_commands();

}  // namespace metal_stand_in
