#pragma once

namespace raddle {
class TraceSpan;
}

namespace raddle::fusion {

class Queue;

/// Marks the extent of a public operation. The outermost one names the errors of the operations that it is
/// composed of, and holds back the flush that reading the caller's memory needs, so that the composition
/// still fuses.
class OperationScope {
 public:
  explicit OperationScope(const char* name);
  OperationScope(const OperationScope&) = delete;
  OperationScope& operator=(const OperationScope&) = delete;
  ~OperationScope();

  static const char* name();
  /// Flushes `queue` when the outermost scope ends, or now if there is none.
  static void flush_at_end(Queue& queue);

 private:
  bool is_outermost_;
  TraceSpan* span_ = nullptr;
};

}  // namespace raddle::fusion
