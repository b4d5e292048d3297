#pragma once

#include <atomic>
#include <vector>

#include "interop/distributed/mpi_library.h"

namespace raddle::interop {

/// Keeps a rank that exits from hanging the rest of its group. A launcher ends the job when a process is
/// killed, but one that exits waits in MPI_Finalize for the others, while they wait for it in a collective.
///
/// So each rank counts its calls, which costs no message, and sends the counts when it leaves. A rank that
/// has made more answers, and the one that is leaving then exits with an error.
class Attendance {
 public:
  Attendance(const Mpi& mpi, Mpi::Handle communicator, int rank, int ranks);

  /// Before each call.
  void count(const Exchange& exchange);

  // One thread at a time.
  void take_farewells();
  void say_farewell();
  /// After `say_farewell`. Throws DeviceError if a rank waits for this one, or has made other calls.
  bool have_all_left();

 private:
  struct Counts {
    std::int64_t rank = 0;  ///< Whose they are.
    std::int64_t collectives = 0;
    std::uint64_t digest = 0;  ///< Of those collectives.
    std::int64_t sent = 0;     ///< To the rank that gets these counts.
    std::int64_t received = 0;
  };
  struct Peer {
    std::atomic<std::int64_t> sent = 0;
    std::atomic<std::int64_t> received = 0;
    Counts own;  ///< What it was last told.
    bool has_been_answered = false;
  };

  void tell(int peer, int tag);
  bool hear(int tag, Counts& counts) const;
  bool misses(const Counts& left) const;

  const Mpi& mpi_;
  Mpi::Handle communicator_;
  int rank_;
  std::atomic<std::int64_t> collectives_ = 0;
  std::atomic<std::uint64_t> digest_ = 0;
  std::vector<Peer> peers_;
  std::vector<Counts> farewells_;
  std::vector<Mpi::Handle> requests_;
};

}  // namespace raddle::interop
