#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/backend.h"

// Work runs long after its call has returned, so a failure travels with the results that it spoils.

namespace raddle::fusion {

/// A failure, or a kernel's check of its indices whose outcome may not be known yet.
class Fault {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is thrown when a result is read.
  explicit Fault(std::exception_ptr error) : error_(std::move(error)), state_(State::failed) {}
  /// `operation`'s kernel may set `*word` to a `kernels::Failure`. `extent` is the size of the axis that it
  /// indexes.
  Fault(const char* operation, std::int64_t extent, const std::int32_t* word)
      : operation_(operation), extent_(extent), word_(word) {}

  /// The outcome is in the word once `marker` is done; at once, if there is no marker.
  void launched(std::shared_ptr<runtime::Marker> marker) { marker_ = std::move(marker); }
  /// Reads the outcome if the kernel has finished, or after waiting for it. Returns whether it is known.
  bool settle(bool waits);

  bool is_clean() const { return state_ == State::clean; }
  bool is_failed() const { return state_ == State::failed; }
  [[noreturn]] void raise() const { std::rethrow_exception(error_); }

 private:
  enum class State : std::uint8_t { open, clean, failed };

  std::mutex mutex_;
  const char* operation_ = nullptr;
  std::int64_t extent_ = 0;
  const std::int32_t* word_ = nullptr;
  std::shared_ptr<runtime::Marker> marker_;
  std::exception_ptr error_;
  std::atomic<State> state_ = State::open;
};

/// The faults that a result depends on. Null for none.
using Faults = std::shared_ptr<const std::vector<std::shared_ptr<Fault>>>;

Faults faults_of(std::shared_ptr<Fault> fault);
/// The exception that is being handled, as an error that names the operation.
Faults current_failure(const char* operation);
/// Both sets, without the checks that have passed.
Faults merge(const Faults& a, const Faults& b);
/// Throws the first failure. With `waits`, it waits for the checks that are still open.
void raise_failures(const Faults& faults, bool waits);

/// The words that one stream's kernels report bad indices in. Not thread-safe.
class FaultWords {
 public:
  explicit FaultWords(runtime::Backend& backend) : backend_(backend) {}
  FaultWords(const FaultWords&) = delete;
  FaultWords& operator=(const FaultWords&) = delete;
  ~FaultWords();

  /// A new check, and the word for its kernel.
  std::pair<std::shared_ptr<Fault>, runtime::Binding> open(const char* operation, std::int64_t extent);
  /// Settles the checks whose kernels have finished. Every open one must have been launched.
  void settle(bool waits);

 private:
  struct Word {
    std::int32_t* host;
    runtime::Binding binding;
  };
  struct Spares;
  Spares& spares() const;

  runtime::Backend& backend_;
  std::vector<std::pair<std::shared_ptr<Fault>, Word>> open_;
};

}  // namespace raddle::fusion
