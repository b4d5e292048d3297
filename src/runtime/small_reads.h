#pragma once

#include "runtime/backend.h"

namespace raddle::runtime {

/// A command stream whose caller can give up on a small read, at no cost to a read that it waits for. To wait
/// first and download afterwards would take two trips to the device.
class SmallReads {
 public:
  static constexpr std::int64_t most_bytes = 4 << 10;
  /// Polls for as long as it likes. If it throws, the destination is never written.
  using Poll = FunctionRef<void(FunctionRef<bool()> is_done)>;

  virtual ~SmallReads() = default;
  /// `CommandStream::download` of at least one byte.
  virtual void read(void* destination, const Binding& source, std::int64_t bytes, Poll poll) = 0;
};

}  // namespace raddle::runtime
