#pragma once

#include <cstdint>
#include <string>

#include "raddle/tensor.h"

// Tensors between the processes that `mpirun` starts. See docs/distributed.md.

namespace raddle::interop {
class Communicator;
}

namespace raddle::distributed {

/// Some of a job's processes, which are its ranks. All of them make the same calls in the same order, with
/// the same shapes and dtypes. A group lasts as long as the process, and copies refer to the same one.
class RADDLE_API Group {
 public:
  /// Every process. The first call starts MPI, unless the program has. A process that no launcher started is
  /// a group of one, and needs no MPI.
  static Group world();

  int rank() const;
  int size() const;
  /// The same among the ranks on this machine.
  int local_rank() const;
  int local_size() const;

  /// The ranks that give the same `color`, in their present order.
  Group split(int color) const;
  /// Sets up NCCL or RCCL for `device` now, and not in the first collective. Returns what carries its
  /// tensors: `"nccl"`, `"rccl"`, `"mpi"`, or `"none"` in a process that has no MPI.
  std::string connect(Device device = {}) const;
  /// Returns once every rank has called it. It does not wait for any device.
  void barrier() const;

  friend bool operator==(const Group& a, const Group& b) = default;

 private:
  friend struct GroupAccess;
  explicit Group(interop::Communicator* communicator) : communicator_(communicator) {}

  interop::Communicator* communicator_;
};

enum class Reduction : std::uint8_t { sum, prod, max, min, mean };

/// Every rank's `x`, combined element by element.
RADDLE_API Tensor all_reduce(const Tensor& x, Reduction reduction = Reduction::sum,
                             const Group& group = Group::world());
/// Every rank's `x`, joined along `axis`.
RADDLE_API Tensor all_gather(const Tensor& x, int axis = 0, const Group& group = Group::world());
/// This rank's equal part, along `axis`, of what `all_reduce` gives.
RADDLE_API Tensor reduce_scatter(const Tensor& x, Reduction reduction = Reduction::sum, int axis = 0,
                                 const Group& group = Group::world());
/// Cuts `x` into equal parts along `axis`, one for each rank. Joins those that this rank gets along the same.
RADDLE_API Tensor all_to_all(const Tensor& x, int axis = 0, const Group& group = Group::world());
/// The `x` of `root`. That of another rank gives only the shape, the dtype and the device.
RADDLE_API Tensor broadcast(const Tensor& x, int root = 0, const Group& group = Group::world());
/// It may hold the stream until `destination` receives, so two ranks must not both send first.
RADDLE_API void send(const Tensor& x, int destination, const Group& group = Group::world());
/// The next tensor that `source` sends to this rank.
RADDLE_API Tensor receive(const Shape& shape, DType dtype, int source, Device device = {},
                          const Group& group = Group::world());

/// The file to load, in place of a search; RADDLE_MPI_LIBRARY. It counts until the first `Group::world`.
RADDLE_API void set_mpi_library(const std::string& path);
/// The same for NCCL or RCCL; RADDLE_NCCL_LIBRARY. It counts for each later connection.
RADDLE_API void set_nccl_library(const std::string& path);

}  // namespace raddle::distributed
