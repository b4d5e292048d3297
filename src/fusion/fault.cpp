#include "fusion/fault.h"

#include <algorithm>

#include "core/fail.h"
#include "kernels/problem.h"

namespace raddle::fusion {
namespace {

std::exception_ptr error_for(kernels::Failure failure, const char* operation, std::int64_t extent) {
  const auto of_matrix = [&](const char* cause) {
    return std::make_exception_ptr(LinAlgError(text("{}: {}", operation, cause)));
  };
  switch (failure) {
    case kernels::Failure::none: return nullptr;
    case kernels::Failure::singular: return of_matrix("a matrix is singular. pinv takes any matrix.");
    case kernels::Failure::not_positive_definite: return of_matrix("a matrix is not positive definite.");
    case kernels::Failure::not_finite: return of_matrix("a matrix holds NaN or an infinity.");
    case kernels::Failure::unconverged: return of_matrix("the iteration did not converge.");
    default:
      return std::make_exception_ptr(
          IndexError(text("{}: an index is out of range for an axis of size {}.", operation, extent)));
  }
}

}  // namespace

bool Fault::settle(bool waits) {
  if (state_ != State::open) return true;
  const std::lock_guard lock(mutex_);
  if (state_ != State::open) return true;
  if (marker_ && waits) marker_->synchronize();
  if (marker_ && !waits && !marker_->done()) return false;
  marker_.reset();
  error_ = error_for(static_cast<kernels::Failure>(*word_), operation_, extent_);
  state_ = error_ ? State::failed : State::clean;
  return true;
}

Faults faults_of(std::shared_ptr<Fault> fault) {
  auto faults = std::make_shared<std::vector<std::shared_ptr<Fault>>>();
  faults->push_back(std::move(fault));
  return faults;
}

Faults current_failure(const char* operation) {
  const auto named = [&](const std::exception& error) { return text("{}: {}", operation, error.what()); };
  std::exception_ptr error;
  try {
    throw;
  } catch (const MemoryError& cause) {
    error = std::make_exception_ptr(MemoryError(named(cause)));
  } catch (const std::bad_alloc&) {
    error = std::make_exception_ptr(MemoryError(text("{}: the host is out of memory.", operation)));
  } catch (const DeviceError& cause) {
    error = std::make_exception_ptr(DeviceError(named(cause)));
  } catch (const KernelError& cause) {
    error = std::make_exception_ptr(KernelError(named(cause)));
  } catch (const ValueError& cause) {
    error = std::make_exception_ptr(ValueError(named(cause)));
  } catch (const std::exception& cause) {
    error = std::make_exception_ptr(InternalError(named(cause)));
  }
  return faults_of(std::make_shared<Fault>(error));
}

Faults merge(const Faults& a, const Faults& b) {
  const auto covers = [](const Faults& outer, const Faults& inner) {
    return !inner || std::all_of(inner->begin(), inner->end(), [&](const std::shared_ptr<Fault>& fault) {
      return fault->is_clean() || (outer && std::find(outer->begin(), outer->end(), fault) != outer->end());
    });
  };
  if (covers(nullptr, a)) return covers(nullptr, b) ? nullptr : b;
  if (covers(a, b)) return a;
  if (covers(b, a)) return b;
  auto both = std::make_shared<std::vector<std::shared_ptr<Fault>>>();
  for (const Faults* faults : {&a, &b}) {
    for (const std::shared_ptr<Fault>& fault : **faults) {
      if (fault->is_failed()) return faults_of(fault);
      if (!fault->is_clean() && std::find(both->begin(), both->end(), fault) == both->end())
        both->push_back(fault);
    }
  }
  return both;
}

void raise_failures(const Faults& faults, bool waits) {
  if (!faults) return;
  for (const std::shared_ptr<Fault>& fault : *faults) {
    if (waits) fault->settle(true);
    if (fault->is_failed()) fault->raise();
  }
}

/// Shared words are never freed, so the streams of a device pass them on to each other.
struct FaultWords::Spares {
  std::mutex mutex;
  std::vector<Word> words;
};

FaultWords::Spares& FaultWords::spares() const {
  static auto* by_device = new std::array<Spares, runtime::max_devices>;
  return (*by_device)[backend_.id()];
}

FaultWords::~FaultWords() {
  try {
    settle(true);
  } catch (const std::exception&) {
    // The device is lost, and its words with it.
  }
}

std::pair<std::shared_ptr<Fault>, runtime::Binding> FaultWords::open(const char* operation,
                                                                     std::int64_t extent) {
  constexpr int batch = 1024;
  constexpr int word_bytes = sizeof(std::int32_t);
  const std::lock_guard lock(spares().mutex);
  std::vector<Word>& words = spares().words;
  if (words.empty()) {
    const runtime::SharedWords fresh = backend_.allocate_shared_words(batch);
    for (int i = 0; i < batch; ++i)
      words.push_back({fresh.host + i, {fresh.memory, i * word_bytes, batch * word_bytes}});
  }
  const Word word = words.back();
  words.pop_back();
  *word.host = 0;
  open_.emplace_back(std::make_shared<Fault>(operation, extent, word.host), word);
  return {open_.back().first, word.binding};
}

void FaultWords::settle(bool waits) {
  // Waiting when many are open bounds what a long chain of results carries along.
  constexpr std::ptrdiff_t most_open = 64;
  auto at = open_.begin();
  while (at != open_.end() && at->first->settle(waits || open_.end() - at > most_open)) ++at;
  if (at == open_.begin()) return;
  const std::lock_guard lock(spares().mutex);
  std::for_each(open_.begin(), at, [&](const auto& entry) { spares().words.push_back(entry.second); });
  open_.erase(open_.begin(), at);
}

}  // namespace raddle::fusion
