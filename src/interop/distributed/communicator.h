#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "interop/distributed/attendance.h"
#include "interop/distributed/nccl_link.h"
#include "runtime/backend.h"

namespace raddle::interop {

/// What a `Group` refers to. It chooses what carries each device's tensors.
class Communicator {
 public:
  /// Of a process that is alone and has no MPI. Nothing but its numbers may be asked for.
  Communicator() = default;
  Communicator(const Mpi& mpi, Mpi::Handle handle);

  /// A rank's memory for an exchange, with a size of 0 for what it does not give or get.
  struct Memory {
    runtime::Binding binding;
    std::int64_t bytes = 0;
  };

  bool has_mpi() const { return mpi_ != nullptr; }
  /// A collective, the first time for each device. Returns the name of what carries its tensors.
  std::string_view connect(runtime::Backend& backend, runtime::CommandStream& stream);
  void run(const Exchange& exchange, Memory input, Memory output, runtime::Backend& backend,
           runtime::CommandStream& stream);
  Mpi::Handle split(int color);
  void barrier();

  /// This rank has missed a call, so its later ones would meet the wrong calls of the others.
  void fall_out_of_step() { is_out_of_step_ = true; }
  /// False as well while a call is under way.
  bool is_in_step();

  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  std::optional<Attendance> attendance;

 private:
  struct Connection {
    std::atomic<bool> is_made = false;
    std::unique_ptr<NcclLink> link;
  };

  /// Does the work of one counted call.
  void take_turn(const Exchange& exchange, FunctionRef<void()> work);
  bool do_all_agree_on(std::int32_t value) const;
  std::unique_ptr<NcclLink> link_gpus(runtime::Backend& backend) const;

  const Mpi* mpi_ = nullptr;
  Mpi::Handle handle_;
  std::atomic<bool> is_out_of_step_ = false;
  std::mutex mutex_;
  std::array<Connection, runtime::max_devices> connections_;
};

}  // namespace raddle::interop
