// Getting kernels ready before they are needed: in the background, or in a bundle for another machine.

#include <cstdlib>
#include <map>

#include "core/observers.h"
#include "fusion/forecast.h"
#include "fusion/operation_scope.h"
#include "fusion/queue.h"
#include "raddle/settings.h"
#include "raddle/tuning.h"
#include "runtime/bundle_file.h"
#include "tune/choice.h"

namespace raddle {

using fusion::Queue;

struct Compilation::State {
  struct Running {
    std::mutex mutex;
    std::vector<std::weak_ptr<State>> all;
  };

  static Running& running() {
    static auto* instance = new Running;
    return *instance;
  }

  /// A compiler must not be at work while `exit` destroys its statics.
  static void stop_all() {
    const std::lock_guard lock(running().mutex);
    for (const std::weak_ptr<State>& entry : running().all) {
      if (const std::shared_ptr<State> state = entry.lock()) {
        for (const auto& part : state->parts) part->builds().stop();
      }
    }
  }

  static void stop_at_exit(const std::shared_ptr<State>& state, const runtime::Backend& backend) {
    static std::array<std::once_flag, runtime::max_devices> registered;
    // For each device anew, so that it comes before the handlers of that one's compiler.
    std::call_once(registered[backend.id()], [] { std::atexit(stop_all); });
    const std::lock_guard lock(running().mutex);
    std::erase_if(running().all, [](const std::weak_ptr<State>& other) { return other.expired(); });
    running().all.push_back(state);
  }

  std::vector<std::unique_ptr<tune::BuildsAhead>> parts;
};

Compilation::Compilation(std::span<const Tensor> tensors) : state_(std::make_shared<State>()) {
  const fusion::OperationScope scope("Compilation");
  std::map<Queue*, std::vector<const fusion::Node*>> by_queue;
  for (const Tensor& x : tensors) {
    const fusion::Node& node = fusion::TensorAccess::node(x);
    by_queue[node.queue.get()].push_back(&node);
  }
  for (const auto& [queue, nodes] : by_queue) {
    std::vector<kernels::Problem> problems;
    for (fusion::GroupForecast& group : forecast(*queue, nodes)) {
      if (group.planned_variant.empty()) problems.push_back(std::move(group.problem));
    }
    state_->parts.push_back(
        std::make_unique<tune::BuildsAhead>(std::move(problems), queue->backend(), nullptr));
    // One is left for the caller.
    state_->parts.back()->builds().start(std::max(threads() - 1, 1));
  }
  for (const auto& [queue, nodes] : by_queue) State::stop_at_exit(state_, queue->backend());
}

Compilation::~Compilation() = default;

int Compilation::kernels() const {
  int count = 0;
  for (const auto& part : state_->parts) count += part->builds().size();
  return count;
}

int Compilation::kernels_done() const {
  int count = 0;
  for (const auto& part : state_->parts) count += part->builds().finished();
  return count;
}

void Compilation::wait() const {
  CallbackScope::refuse("Compilation.wait");
  for (const auto& part : state_->parts) part->builds().finish();
}

BundleInfo save_bundle(const std::string& path) {
  CallbackScope::refuse("save_bundle");
  for (const std::shared_ptr<Queue>& queue : Queue::all()) queue->flush();
  return runtime::write_bundle("save_bundle", path, runtime::used_entries());
}

}  // namespace raddle
