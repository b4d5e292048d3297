#pragma once

#include <array>
#include <cstddef>

// The part of NCCL's binary interface that Raddle uses. RCCL has the same names and numbers.

namespace raddle::interop::nccl {

enum class Result : int { success = 0 };
enum class DataType : int { uint8 = 1, int32 = 2, int64 = 4, float32 = 7, float64 = 8 };
/// Its numbers are those of `Reduction`.
enum class Operation : int {};

struct UniqueId {
  std::array<std::byte, 128> bytes;
};
using Comm = void*;
using Stream = void*;

struct Api {
  const char* (*error_string)(Result);
  Result (*get_unique_id)(UniqueId*);
  Result (*init_rank)(Comm*, int ranks, UniqueId, int rank);
  Result (*all_reduce)(const void*, void*, std::size_t, DataType, Operation, Comm, Stream);
  Result (*reduce_scatter)(const void*, void*, std::size_t, DataType, Operation, Comm, Stream);
  Result (*all_gather)(const void*, void*, std::size_t, DataType, Comm, Stream);
  Result (*broadcast)(const void*, void*, std::size_t, DataType, int root, Comm, Stream);
  Result (*send)(const void*, std::size_t, DataType, int peer, Comm, Stream);
  Result (*receive)(void*, std::size_t, DataType, int peer, Comm, Stream);
  Result (*start_group)();
  Result (*end_group)();
};

}  // namespace raddle::interop::nccl
