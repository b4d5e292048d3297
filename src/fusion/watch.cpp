#include "fusion/watch.h"

#include <mutex>

namespace raddle::fusion {
namespace {

constinit std::mutex watches_mutex;

}  // namespace

std::shared_ptr<Watch> watch_of(Node& node) {
  const std::lock_guard lock(watches_mutex);
  if (!node.watch) {
    node.watch = std::make_shared<Watch>();
    node.watch->node = &node;
    node.is_watched = true;
  }
  return node.watch;
}

NodeRef watched_node(const Watch& watch) {
  std::unique_lock lock(watches_mutex);
  Node* node = watch.node;
  std::uint64_t references = node != nullptr ? node->references.load() : 0;
  // With none left, its destructor is waiting for the lock.
  while (references != 0 && !node->references.compare_exchange_weak(references, references + 1)) {
  }
  lock.unlock();
  if (references == 0) return {};
  NodeRef held(node);
  node->references.fetch_sub(1);
  return held;
}

void move_watch(Node& from, Node& to) {
  const std::lock_guard lock(watches_mutex);
  to.watch = from.watch;
  to.watch->node = &to;
  ++to.watch->moves;
  to.is_watched = true;
}

void end_watch(const Node& node) {
  const std::lock_guard lock(watches_mutex);
  if (node.watch->node == &node) node.watch->node = nullptr;
}

}  // namespace raddle::fusion
