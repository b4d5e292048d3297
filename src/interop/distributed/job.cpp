#include "interop/distributed/job.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "core/fail.h"
#include "core/settings.h"
#include "interop/distributed/communicator.h"
#include "runtime/blocked_signals.h"

namespace raddle::interop {
namespace {

using namespace std::chrono_literals;

enum class Phase : std::uint8_t { running, finalized, forked };

constinit std::atomic<Phase> phase = Phase::running;
constinit std::atomic<Communicator*> world = nullptr;

struct Job {
  /// Held around MPI_Init, so `leave`, which runs under MPI's locks, must not take it.
  std::mutex starting;
  std::mutex mutex;
  std::string mpi_path = environment_variable("RADDLE_MPI_LIBRARY");
  std::string nccl_path = environment_variable("RADDLE_NCCL_LIBRARY");
  std::unique_ptr<const Mpi> mpi;
  std::vector<std::unique_ptr<Communicator>> groups;
  std::condition_variable alarm;
  std::thread lookout;
};

Job& job() {
  // Never destroyed: it is needed at exit.
  static auto* instance = new Job;
  return *instance;
}

/// On a thread of its own, since the caller's may be stuck in a collective.
void look_out() {
  std::unique_lock lock(job().mutex);
  try {
    while (!job().alarm.wait_for(lock, 250ms, [] { return phase != Phase::running; })) {
      for (const auto& group : job().groups) group->attendance->take_farewells();
    }
  } catch (const std::exception&) {
    // The caller's next call meets the same failure.
  }
}

void wait_until_all_have_left() {
  for (const auto& group : job().groups) {
    if (!group->is_in_step())
      throw DeviceError("it is exiting after a call that failed, or in the middle of one.");
    group->attendance->say_farewell();
  }
  for (bool is_over = false; !is_over; std::this_thread::sleep_for(1ms)) {
    is_over = true;
    for (const auto& group : job().groups) is_over &= group->attendance->have_all_left();
  }
}

void leave() {
  if (phase == Phase::forked) return;
  std::unique_lock lock(job().mutex);
  phase = Phase::finalized;
  lock.unlock();
  job().alarm.notify_one();
  if (job().lookout.joinable()) job().lookout.join();
  std::fflush(nullptr);
  try {
    wait_until_all_have_left();
  } catch (const std::exception& error) {
    // MPI_Finalize would never return. Without it, the launcher ends the job.
    std::fprintf(stderr, "raddle: rank %d ends the job: %s\n", world.load()->rank, error.what());
    _exit(1);
  }
}

void finalize_at_exit() {
  try {
    if (phase == Phase::running) job().mpi->call(job().mpi->finalize);
  } catch (const std::exception&) {
    // The launcher reports it.
  }
}

void start(const Mpi& mpi) {
  if (mpi.ask(mpi.finalized) != 0) fail<DeviceError>("the program has finalized MPI.");
  const bool is_ours = mpi.ask(mpi.initialized) == 0;
  if (is_ours) {
    mpi.ask(mpi.init_thread, static_cast<int*>(nullptr), static_cast<char***>(nullptr), Mpi::thread_multiple);
  }
  if (const int ranks = mpi.ask(mpi.size, mpi.world); ranks < Mpi::launched_processes()) {
    fail<DeviceError>(
        "the launcher started {} processes, but {} sees {}. Set RADDLE_MPI_LIBRARY to the launcher's own "
        "library.",
        Mpi::launched_processes(), mpi.name(), ranks);
  }
  // A communicator of its own keeps Raddle's messages apart from the program's.
  Mpi::Handle handle;
  mpi.call(mpi.duplicate, mpi.world, &handle);
  job().groups.push_back(std::make_unique<Communicator>(mpi, handle));
  mpi.call_before_finalize(leave);
  pthread_atfork(nullptr, nullptr, [] { phase = Phase::forked; });
  if (is_ours) std::atexit(finalize_at_exit);
  if (mpi.ask(mpi.query_thread) < Mpi::thread_multiple) return;
  const runtime::BlockedSignals blocked;
  job().lookout = std::thread(look_out);
}

}  // namespace

Communicator& world_communicator() {
  if (Communicator* known = world.load(std::memory_order_acquire)) return *known;
  const std::lock_guard lock(job().starting);
  try {
    if (job().groups.empty()) {
      job().mpi = Mpi::load(job().mpi_path);
      job().mpi ? start(*job().mpi) : job().groups.push_back(std::make_unique<Communicator>());
    }
  } catch (const DeviceError& error) {
    fail<DeviceError>("distributed: {}", error.what());
  }
  return *(world = job().groups[0].get());
}

Communicator& split_communicator(Communicator& parent, int color) {
  auto part = std::make_unique<Communicator>(*job().mpi, parent.split(color));
  const std::lock_guard lock(job().mutex);
  return *job().groups.emplace_back(std::move(part));
}

void require_running_job() {
  if (phase == Phase::finalized) fail<DeviceError>("the program has finalized MPI.");
  if (phase == Phase::forked) fail<DeviceError>("this process was forked from a rank, and is none itself.");
}

std::string nccl_library_path() {
  const std::lock_guard lock(job().mutex);
  return job().nccl_path;
}

}  // namespace raddle::interop

namespace raddle::distributed {

void set_mpi_library(const std::string& path) {
  const std::lock_guard lock(interop::job().starting);
  if (interop::world != nullptr)
    fail<ValueError>("set_mpi_library: call it before the first use of a group.");
  interop::job().mpi_path = path;
}

void set_nccl_library(const std::string& path) {
  const std::lock_guard lock(interop::job().mutex);
  interop::job().nccl_path = path;
}

}  // namespace raddle::distributed
