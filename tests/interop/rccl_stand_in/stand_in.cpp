// RCCL's calls as NCCL's manual defines them, for the "GPUs" of the stand-in for ROCm, whose memory is the
// host's.

#define MPICH_SKIP_MPICXX
#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <cstdlib>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming): these are RCCL's names.
namespace {

constexpr int invalid_argument = 4;
constexpr int invalid_usage = 5;

struct UniqueId {
  std::array<int, 32> words;
};

bool is_in_group = false;
std::vector<MPI_Request> requests;

MPI_Datatype type_of(int number) {
  const std::array types = {MPI_INT8_T,   MPI_UINT8_T,       MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
                            MPI_UINT64_T, MPI_DATATYPE_NULL, MPI_FLOAT,   MPI_DOUBLE};
  return types.at(number);
}

MPI_Op operation_of(int number) { return std::array{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN}.at(number); }

/// The stand-in's streams run late, so a call on another stream than its input's would read stale memory.
int after(void* stream, std::size_t count) {
  void* hip = dlopen(std::getenv("RADDLE_HIP_LIBRARY"), RTLD_NOLOAD | RTLD_LAZY);
  reinterpret_cast<int (*)(void*)>(dlsym(hip, "hipStreamSynchronize"))(stream);
  return static_cast<int>(count);
}

int finish_unless_in_group() {
  if (is_in_group) return 0;
  for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
  requests.clear();
  return 0;
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(int result) {
  return result == invalid_usage ? "invalid usage" : "invalid argument";
}

int ncclGetUniqueId(UniqueId* id) {
  id->words.fill(1);
  return MPI_Comm_rank(MPI_COMM_WORLD, id->words.data());
}

/// It can join only the whole world.
int ncclCommInitRank(MPI_Comm** communicator, int ranks, UniqueId id, int rank) {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (ranks != size) return invalid_usage;
  if (id.words.back() != 1) return invalid_argument;
  *communicator = new MPI_Comm;
  return MPI_Comm_split(MPI_COMM_WORLD, 0, rank, *communicator);
}

int ncclAllReduce(const void* from, void* to, std::size_t count, int type, int operation,
                  const MPI_Comm* ranks, void* stream) {
  return MPI_Allreduce(from, to, after(stream, count), type_of(type), operation_of(operation), *ranks);
}

int ncclReduceScatter(const void* from, void* to, std::size_t count, int type, int operation,
                      const MPI_Comm* ranks, void* stream) {
  return MPI_Reduce_scatter_block(from, to, after(stream, count), type_of(type), operation_of(operation),
                                  *ranks);
}

int ncclAllGather(const void* from, void* to, std::size_t count, int type, const MPI_Comm* ranks,
                  void* stream) {
  const int each = after(stream, count);
  return MPI_Allgather(from, each, type_of(type), to, each, type_of(type), *ranks);
}

int ncclBroadcast(const void* from, void* to, std::size_t count, int type, int root, const MPI_Comm* ranks,
                  void* stream) {
  return from != to ? invalid_argument : MPI_Bcast(to, after(stream, count), type_of(type), root, *ranks);
}

int ncclSend(const void* from, std::size_t count, int type, int peer, const MPI_Comm* ranks, void* stream) {
  MPI_Isend(from, after(stream, count), type_of(type), peer, 0, *ranks, &requests.emplace_back());
  return finish_unless_in_group();
}

int ncclRecv(void* to, std::size_t count, int type, int peer, const MPI_Comm* ranks, void* stream) {
  MPI_Irecv(to, after(stream, count), type_of(type), peer, 0, *ranks, &requests.emplace_back());
  return finish_unless_in_group();
}

int ncclGroupStart() {
  is_in_group = true;
  return 0;
}

int ncclGroupEnd() {
  is_in_group = false;
  return finish_unless_in_group();
}
}
// NOLINTEND(readability-identifier-naming)
