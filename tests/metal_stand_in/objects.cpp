#include "metal_stand_in/objects.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <unordered_map>
#include <vector>

namespace metal_stand_in {
namespace {

struct Handle {
  std::shared_ptr<Object> object;
  int references = 1;
};

struct Runtime {
  std::recursive_mutex mutex;
  std::unordered_map<Id, Handle> handles;
  std::uintptr_t last_id = 0;
  std::map<std::string, Id> classes;
  std::map<std::string, Selector> selectors;
};

Runtime& runtime() {
  static auto* instance = new Runtime;
  return *instance;
}

struct Pool {
  Pool* outer = nullptr;
  std::vector<Id> objects;
};
thread_local Pool* innermost_pool = nullptr;

Handle& handle_of(Id id) {
  const auto found = runtime().handles.find(id);
  require(found != runtime().handles.end(), "an object is nil, or was used after its last release");
  return found->second;
}

void unrecognized(Id /*receiver*/, const Selector* selector) {
  require(false, "unrecognized selector", selector->name);
}

[[gnu::constructor]] void define_all() {
  define_foundation();
  define_device();
  define_pipelines();
  define_commands();
}

}  // namespace

void require(bool rule, const char* otherwise, const std::string& detail) {
  if (rule) return;
  std::fprintf(stderr, "Metal's stand-in: %s %s\n", otherwise, detail.c_str());
  std::abort();
}

std::unique_lock<std::recursive_mutex> enter() { return std::unique_lock(runtime().mutex); }

Id owned(std::shared_ptr<Object> object) {
  if (!object) return Id::nil;
  const Id id{++runtime().last_id};
  runtime().handles[id].object = std::move(object);
  return id;
}

Id autoreleased(std::shared_ptr<Object> object) {
  require(innermost_pool != nullptr, "an object was autoreleased with no pool in place");
  return innermost_pool->objects.emplace_back(owned(std::move(object)));
}

std::shared_ptr<Object> find_object(Id id) { return handle_of(id).object; }

void define_class(const std::string& name, std::shared_ptr<Object> (*create)()) {
  auto object = std::make_shared<Class>();
  object->name = name;
  object->create = create;
  runtime().classes[name] = owned(std::move(object));
}

Selector& selector_named(const std::string& name) {
  return runtime()
      .selectors.try_emplace(name, Selector{reinterpret_cast<void (*)()>(unrecognized), name})
      .first->second;
}

// The real one also leaves the arguments alone, and jumps.
__asm__(
    ".pushsection .text\n.globl objc_msgSend\n.type objc_msgSend, @function\nobjc_msgSend: jmp "
    "*(%rsi)\n.popsection");

STAND_IN_EXPORT const Selector* sel_registerName(const char* name) {
  const auto lock = enter();
  return &selector_named(name);
}

STAND_IN_EXPORT Id objc_getClass(const char* name) {
  require(runtime().classes.contains(name), "there is no class", name);
  return runtime().classes.at(name);
}

STAND_IN_EXPORT Id objc_retain(Id id) {
  const auto lock = enter();
  if (id != Id::nil) ++handle_of(id).references;
  return id;
}

STAND_IN_EXPORT void objc_release(Id id) {
  const auto lock = enter();
  if (id != Id::nil && --handle_of(id).references == 0) runtime().handles.erase(id);
}

STAND_IN_EXPORT void* objc_autoreleasePoolPush() { return innermost_pool = new Pool{innermost_pool, {}}; }

STAND_IN_EXPORT void objc_autoreleasePoolPop(void* token) {
  require(token == innermost_pool, "pools were popped out of order");
  const std::unique_ptr<Pool> pool(innermost_pool);
  innermost_pool = pool->outer;
  for (const Id id : pool->objects) objc_release(id);
}

}  // namespace metal_stand_in

metal_stand_in::Controls* metal_stand_in_controls() {
  static auto* controls = new metal_stand_in::Controls;
  return controls;
}
