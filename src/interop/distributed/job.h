#pragma once

#include <string>

// This process's part in an MPI job, from the start of MPI to its end.

namespace raddle::interop {

class Communicator;

/// Starts MPI at the first call, if there is a launcher or the program has an MPI of its own.
Communicator& world_communicator();
Communicator& split_communicator(Communicator& parent, int color);
/// Throws DeviceError after MPI_Finalize or a fork, where a call of MPI would end the process.
void require_running_job();
std::string nccl_library_path();

}  // namespace raddle::interop
