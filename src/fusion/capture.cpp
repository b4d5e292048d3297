#include "raddle/capture.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "core/fail.h"
#include "fusion/graph.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"
#include "fusion/replayer.h"

namespace raddle {
namespace {

using fusion::Recorder;
using fusion::TensorAccess;
using Signature = std::vector<std::int64_t>;

/// All that a recording may have assumed about its arguments, which this submits.
Signature signature_of(std::span<const Tensor> arguments) {
  Signature words = {fusion::default_device_changes};
  std::vector<runtime::Binding> starts;
  for (const Tensor& x : arguments) {
    words.push_back(x.defined() ? x.ndim() : -1);
    if (!x.defined()) continue;
    fusion::Node& node = TensorAccess::node(x);
    submit(node);
    const runtime::Binding& start = starts.emplace_back(fusion::memory_of(x).first);
    const auto first_alias = std::find_if(starts.begin(), starts.end(), [&](const runtime::Binding& other) {
      return other.memory == start.memory && other.offset == start.offset;
    });
    const auto [dtype, misalignment, windows] = fusion::MemoryClass::of(node, start);
    words.insert(words.end(), {node.queue->backend().id(), static_cast<int>(dtype), misalignment, windows,
                               first_alias - starts.begin()});
    words.insert(words.end(), x.shape().begin(), x.shape().end());
    words.insert(words.end(), x.strides().begin(), x.strides().end());
  }
  return words;
}

/// Inside another captured function, or a score function, a call is just more operations.
Recordings::Outcome call_plainly(const Recordings::Function& function, std::span<const Tensor> arguments) {
  Recordings::Outcome outcome{{}, {arguments.begin(), arguments.end()}};
  outcome.results = function(outcome.arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Tensor& x = outcome.arguments[i];
    if (x.defined() && arguments[i].defined() && fusion::is_same_view(x, arguments[i])) x = {};
  }
  return outcome;
}

}  // namespace

struct Recordings::State {
  struct Entry {
    Signature signature;
    std::shared_ptr<fusion::Replayer> replayer;
  };
  using Entries = std::list<Entry>;

  Entries::iterator find(const Signature& signature) {
    return std::find_if(newest_first.begin(), newest_first.end(), [&](const Entry& entry) {
      return entry.signature == signature && entry.replayer->is_on_current_stream();
    });
  }

  std::optional<std::vector<Tensor>> replay(const Signature& signature, std::span<const Tensor> arguments) {
    std::unique_lock lock(mutex);
    const auto known = find(signature);
    if (known == newest_first.end()) return std::nullopt;
    newest_first.splice(newest_first.begin(), newest_first, known);
    const std::shared_ptr<fusion::Replayer> replayer = known->replayer;
    lock.unlock();
    std::optional<std::vector<Tensor>> results = replayer->run(arguments);
    if (results) {
      ++replays;
    } else {
      // Its memory goes back before the function runs, and after the lock is released.
      const std::lock_guard again(mutex);
      newest_first.remove_if([&](const Entry& entry) { return entry.replayer == replayer; });
    }
    return results;
  }

  /// Gives the function's results, and then what it made of each argument.
  std::vector<Tensor> record(Signature signature, const Function& function,
                             std::span<const Tensor> arguments) {
    constexpr std::size_t most_recordings = 16;
    Recorder recorder;
    std::vector<Tensor> given(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].defined()) given[i] = recorder.stand_in_for(arguments[i], i);
    }
    std::vector<Tensor> results = function(given);
    for (std::size_t i = 0; i < given.size(); ++i)
      results.push_back(recorder.stands_in(given[i], i) ? Tensor() : given[i]);
    given.clear();
    const fusion::OperationScope scope("capture");
    std::optional<fusion::Tape> tape = recorder.finish(results);

    Entries dropped;
    const std::lock_guard lock(mutex);
    obstacle = recorder.obstacle();
    if (tape)
      newest_first.push_front({std::move(signature), std::make_shared<fusion::Replayer>(std::move(*tape))});
    if (newest_first.size() > most_recordings)
      dropped.splice(dropped.end(), newest_first, --newest_first.end());
    return results;
  }

  std::mutex mutex;
  Entries newest_first;
  std::string obstacle;
  std::atomic<std::int64_t> replays = 0;
};

Recordings::Recordings() : state_(std::make_shared<State>()) {}

Recordings::Outcome Recordings::call(const Function& function, std::span<const Tensor> arguments) const {
  CallbackScope::refuse("capture");
  const auto is_symbolic = [](const Tensor& x) { return x.defined() && TensorAccess::node(x).is_symbolic; };
  if (is_capturing() || std::any_of(arguments.begin(), arguments.end(), is_symbolic))
    return call_plainly(function, arguments);
  Signature signature = signature_of(arguments);
  std::optional<std::vector<Tensor>> all = state_->replay(signature, arguments);
  if (!all) all = state_->record(std::move(signature), function, arguments);
  const auto changed = all->end() - std::ssize(arguments);
  return {{all->begin(), changed}, {changed, all->end()}};
}

std::int64_t Recordings::replays() const { return state_->replays; }

std::string Recordings::obstacle() const {
  const std::lock_guard lock(state_->mutex);
  return state_->obstacle;
}

bool is_capturing() { return Recorder::current() != nullptr; }

void assign(Tensor& x, const Tensor& value) {
  const fusion::OperationScope scope("assign");
  if (value.device() != x.device() || value.shape() != x.shape() || value.dtype() != x.dtype()) {
    fail<ValueError>("assign: a {} value of shape {} on {} does not fit a {} tensor of shape {} on {}.",
                     value.dtype(), value.shape(), value.device().name(), x.dtype(), x.shape(),
                     x.device().name());
  }
  // A replay writes the tensor in place, so it must share its memory with no other.
  fusion::replace(x, is_capturing() ? fusion::cast(value, value.dtype()) : value);
}

}  // namespace raddle
