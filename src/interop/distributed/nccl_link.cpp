#include "interop/distributed/nccl_link.h"

#include "core/fail.h"
#include "core/settings.h"
#include "runtime/shared_library.h"

namespace raddle::interop {
namespace {

using Kind = Exchange::Kind;
using nccl::DataType;

std::vector<std::string> paths_of(std::string_view library) {
  if (library == "rccl") {
    std::vector<std::string> paths = {"librccl.so.1", "/opt/rocm/lib/librccl.so.1"};
    if (const std::string root = environment_variable("ROCM_PATH"); !root.empty())
      paths.insert(paths.begin() + 1, root + "/lib/librccl.so.1");
    return paths;
  }
  std::vector<std::string> paths = runtime::cuda_toolkit_folders();
  for (std::string& path : paths) path += "libnccl.so.2";
  return paths;
}

DataType data_type_of(DType numbers) {
  if (is_floating(numbers)) return numbers == float32 ? DataType::float32 : DataType::float64;
  return numbers == int32 ? DataType::int32 : DataType::int64;
}

}  // namespace

std::string_view NcclLink::library_for(std::string_view runtime) {
  return runtime == "cuda" ? "nccl" : runtime == "hip" ? "rccl" : "";
}

NcclLink::NcclLink(std::string_view runtime, const std::string& path) : name_(library_for(runtime)) {
  const std::vector<std::string> paths = path.empty() ? paths_of(name_) : std::vector{path};
  const auto library = runtime::SharedLibrary::open(paths);
  if (!library) fail<DeviceError>("{} could not be loaded. Set RADDLE_NCCL_LIBRARY to its path.", paths[0]);
  library->bind(api_.error_string, "ncclGetErrorString");
  library->bind(api_.get_unique_id, "ncclGetUniqueId");
  library->bind(api_.init_rank, "ncclCommInitRank");
  library->bind(api_.all_reduce, "ncclAllReduce");
  library->bind(api_.reduce_scatter, "ncclReduceScatter");
  library->bind(api_.all_gather, "ncclAllGather");
  library->bind(api_.broadcast, "ncclBroadcast");
  library->bind(api_.send, "ncclSend");
  library->bind(api_.receive, "ncclRecv");
  library->bind(api_.start_group, "ncclGroupStart");
  library->bind(api_.end_group, "ncclGroupEnd");
}

void NcclLink::check(nccl::Result result, const char* action) const {
  if (result != nccl::Result::success)
    fail<DeviceError>("{} could not {}: {}.", name_, action, api_.error_string(result));
}

nccl::UniqueId NcclLink::make_id() const {
  nccl::UniqueId id = {};
  check(api_.get_unique_id(&id), "start");
  return id;
}

void NcclLink::join(const nccl::UniqueId& id, int rank, int ranks) {
  ranks_ = ranks;
  check(api_.init_rank(&communicator_, ranks, id, rank),
        "connect the GPUs, of which each rank needs its own");
}

void NcclLink::all_to_all(std::int64_t bytes, const std::byte* input, std::byte* output,
                          nccl::Stream stream) const {
  nccl::Result result = api_.start_group();
  for (int peer = 0; peer < ranks_ && result == nccl::Result::success; ++peer) {
    result = api_.send(input + peer * bytes, bytes, DataType::uint8, peer, communicator_, stream);
    if (result == nccl::Result::success)
      result = api_.receive(output + peer * bytes, bytes, DataType::uint8, peer, communicator_, stream);
  }
  // A group that stayed open would swallow this thread's later calls.
  const nccl::Result ended = api_.end_group();
  check(result != nccl::Result::success ? result : ended, "exchange");
}

void NcclLink::run(const Exchange& exchange, std::byte* input, std::byte* output, nccl::Stream stream) const {
  const std::size_t bytes = exchange.bytes;
  const auto reduce = [&](auto function) {
    check(function(input, output, bytes / size_of(exchange.numbers), data_type_of(exchange.numbers),
                   static_cast<nccl::Operation>(exchange.reduction), communicator_, stream),
          "reduce");
  };
  std::byte* const own = input != nullptr ? input : output;
  switch (exchange.kind) {
    case Kind::all_reduce: return reduce(api_.all_reduce);
    case Kind::reduce_scatter: return reduce(api_.reduce_scatter);
    case Kind::all_gather:
      return check(api_.all_gather(input, output, bytes, DataType::uint8, communicator_, stream), "gather");
    case Kind::all_to_all: return all_to_all(exchange.bytes, input, output, stream);
    case Kind::broadcast:
      return check(api_.broadcast(own, own, bytes, DataType::uint8, exchange.peer, communicator_, stream),
                   "broadcast");
    case Kind::send:
      return check(api_.send(own, bytes, DataType::uint8, exchange.peer, communicator_, stream), "send");
    case Kind::receive:
      return check(api_.receive(own, bytes, DataType::uint8, exchange.peer, communicator_, stream),
                   "receive");
  }
}

}  // namespace raddle::interop
