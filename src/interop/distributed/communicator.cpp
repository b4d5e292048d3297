#include "interop/distributed/communicator.h"

#include "core/counters.h"
#include "core/fail.h"
#include "core/log.h"
#include "interop/distributed/job.h"

namespace raddle::interop {
namespace {

using Kind = Exchange::Kind;

/// Stands for a call that moves no tensor.
Exchange formality(int which) { return {.peer = -which}; }

}  // namespace

Communicator::Communicator(const Mpi& mpi, Mpi::Handle handle)
    : rank(mpi.ask(mpi.rank, handle)), size(mpi.ask(mpi.size, handle)), mpi_(&mpi), handle_(handle) {
  mpi.call(mpi.set_error_handler, handle, mpi.errors_return);
  Mpi::Handle machine;
  mpi.call(mpi.split_by_type, handle, mpi.shared_memory, rank, mpi.no_info, &machine);
  local_rank = mpi.ask(mpi.rank, machine);
  local_size = mpi.ask(mpi.size, machine);
  mpi.call(mpi.free_communicator, &machine);
  attendance.emplace(mpi, handle, rank, size);
}

void Communicator::take_turn(const Exchange& exchange, FunctionRef<void()> work) {
  require_running_job();
  const std::lock_guard lock(mutex_);
  if (is_out_of_step_) {
    fail<DeviceError>(
        "an earlier call of this group failed on rank {}, which is now out of step with the others. Exit, "
        "which "
        "ends the job.",
        rank);
  }
  attendance->count(exchange);
  try {
    work();
  } catch (...) {
    fall_out_of_step();
    throw;
  }
}

bool Communicator::is_in_step() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && !is_out_of_step_;
}

Mpi::Handle Communicator::split(int color) {
  Mpi::Handle part;
  take_turn(formality(1), [&] { mpi_->call(mpi_->split, handle_, color, rank, &part); });
  return part;
}

void Communicator::barrier() {
  take_turn(formality(2), [&] { mpi_->call(mpi_->barrier, handle_); });
}

bool Communicator::do_all_agree_on(std::int32_t value) const {
  const std::array own = {value, -value};
  std::array<std::int32_t, 2> greatest = {};
  mpi_->run({.bytes = sizeof own, .numbers = int32, .reduction = distributed::Reduction::max},
            reinterpret_cast<const std::byte*>(own.data()), reinterpret_cast<std::byte*>(greatest.data()),
            handle_);
  return greatest[0] == -greatest[1];
}

std::unique_ptr<NcclLink> Communicator::link_gpus(runtime::Backend& backend) const {
  const std::string_view library = NcclLink::library_for(backend.runtime_name());
  const bool is_uniform = do_all_agree_on(library.empty() ? 0 : library[0]);
  if (library.empty()) return nullptr;
  std::string reason = "another rank has another kind of device, or cannot use the library.";
  // Every rank takes the same path, whichever of them fails.
  const auto works_everywhere = [&](FunctionRef<void()> step) {
    bool works = true;
    try {
      step();
    } catch (const DeviceError& error) {
      reason = error.what();
      works = false;
    }
    return do_all_agree_on(works ? 1 : 0) && works;
  };
  std::unique_ptr<NcclLink> link;
  nccl::UniqueId id = {};
  const auto load = [&] {
    link = std::make_unique<NcclLink>(backend.runtime_name(), nccl_library_path());
    if (rank == 0) id = link->make_id();
  };
  if (is_uniform && works_everywhere(load)) {
    mpi_->run({.kind = Kind::broadcast, .bytes = sizeof id}, nullptr, id.bytes.data(), handle_);
    if (works_everywhere([&] { link->join(id, rank, size); })) return link;
  }
  note(LogLevel::warning, "the tensors of {} travel through the host, by MPI: {}", backend.name(), reason);
  return nullptr;
}

std::string_view Communicator::connect(runtime::Backend& backend, runtime::CommandStream& stream) {
  Connection& connection = connections_[backend.id()];
  if (!connection.is_made) {
    take_turn(formality(3), [&] {
      stream.call_library([&](void* /*native_handle*/) { connection.link = link_gpus(backend); });
      connection.is_made = true;
    });
  }
  return connection.link ? NcclLink::library_for(backend.runtime_name()) : "mpi";
}

void Communicator::run(const Exchange& exchange, Memory input, Memory output, runtime::Backend& backend,
                       runtime::CommandStream& stream) {
  const auto address_of = [](const Memory& memory) {
    return memory.bytes > 0 ? memory.binding.address() : nullptr;
  };
  const auto stage_for = [](const Memory& memory) {
    return memory.bytes > 0 ? std::make_unique_for_overwrite<std::byte[]>(memory.bytes) : nullptr;
  };
  const auto carry = [&] {
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
    if (const std::unique_ptr<NcclLink>& link = connections_[backend.id()].link)
      return link->run(exchange, address_of(input), address_of(output), stream.native_handle());
    if (backend.capabilities().host_memory && backend.capabilities().has_addresses)
      return mpi_->run(exchange, address_of(input), address_of(output), handle_);
    const auto given = stage_for(input);
    const auto taken = stage_for(output);
    if (given) stream.download(given.get(), input.binding, input.bytes);
    mpi_->run(exchange, given.get(), taken.get(), handle_);
    if (taken) stream.upload(output.binding, taken.get(), output.bytes);
  };
  // A list of commands for a replay makes no call, and notes that it cannot keep this one.
  stream.call_library([&](void* /*native_handle*/) { take_turn(exchange, carry); });
}

}  // namespace raddle::interop
