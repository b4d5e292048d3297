#include "fusion/operation_scope.h"

#include "core/trace_span.h"
#include "fusion/queue.h"

namespace raddle::fusion {
namespace {

constinit thread_local const char* current_name = nullptr;
constinit thread_local Queue* queue_to_flush = nullptr;

}  // namespace

OperationScope::OperationScope(const char* name) : is_outermost_(current_name == nullptr) {
  if (is_observed()) [[unlikely]] {
    CallbackScope::refuse(name);
    if (is_outermost_) span_ = new TraceSpan("operation", name);
  }
  if (is_outermost_) current_name = name;
}

OperationScope::~OperationScope() {
  if (!is_outermost_) return;
  current_name = nullptr;
  if (Queue* queue = std::exchange(queue_to_flush, nullptr)) queue->flush();
  delete span_;
}

const char* OperationScope::name() { return current_name != nullptr ? current_name : "tensor"; }

void OperationScope::flush_at_end(Queue& queue) {
  if (current_name == nullptr) return queue.flush();
  Queue* earlier = std::exchange(queue_to_flush, &queue);
  if (earlier != nullptr && earlier != &queue) earlier->flush();
}

}  // namespace raddle::fusion
