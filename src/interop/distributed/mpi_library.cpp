#include "interop/distributed/mpi_library.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>

#include "core/fail.h"
#include "core/settings.h"

namespace raddle::interop {
namespace {

using runtime::SharedLibrary;
using Kind = Exchange::Kind;
using Names = std::vector<std::string>;

/// MPI counts in `int`.
constexpr std::int64_t most_bytes = std::int64_t{1} << 30;
constexpr int data_tag = 0;

bool is_set(const char* variable) { return !environment_variable(variable).empty(); }

/// The library of another launcher would make each process a job of its own.
Names libraries_for_launcher() {
  Names names;
  const bool is_open_mpi = is_set("OMPI_COMM_WORLD_SIZE");
  if (is_open_mpi || !is_set("PMI_SIZE")) names = {"libmpi.so.40", "libmpi.40.dylib"};
  if (!is_open_mpi)
    names.insert(names.end(), {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi.12.dylib"});
  return names;
}

/// Beside the launcher on the path, as pip, conda and Homebrew lay it out, and then where the loader looks.
Names folders_to_search() {
  Names folders;
  std::istringstream path(environment_variable("PATH"));
  for (std::string entry; folders.empty() && std::getline(path, entry, ':');) {
    std::error_code ignored;
    if (entry.starts_with('/') && std::filesystem::exists(entry + "/mpiexec", ignored))
      folders.push_back(entry + "/../lib/");
  }
  folders.emplace_back();
  return folders;
}

std::optional<SharedLibrary> find_library(const std::string& path) {
  if (!path.empty()) {
    if (auto library = SharedLibrary::open({path})) return library;
    fail<DeviceError>("the MPI library {} could not be loaded. Check RADDLE_MPI_LIBRARY.", path);
  }
  // A program that links Open MPI holds the live copies of its handles.
  if (SharedLibrary program = SharedLibrary::program(); program.find("MPI_Init_thread") != nullptr)
    return program;
  const Names names = libraries_for_launcher();
  if (auto library = SharedLibrary::find_loaded(names)) return library;
  if (Mpi::launched_processes() == 0 && !is_set("PMIX_RANK") && !is_set("PMI_RANK")) return std::nullopt;
  Names paths;
  for (const std::string& folder : folders_to_search()) {
    for (const std::string& name : names) paths.push_back(folder + name);
  }
  if (auto library = SharedLibrary::open(paths); library || Mpi::launched_processes() == 1) return library;
  fail<DeviceError>("{} was not found. Install the launcher's MPI, or set RADDLE_MPI_LIBRARY to its library.",
                    names[0]);
}

}  // namespace

int Mpi::launched_processes() {
  int count = 0;
  // The last that is set counts. Slurm's tasks are ranks only if it serves PMIx to them.
  for (const char* variable :
       {is_set("PMIX_RANK") ? "SLURM_STEP_NUM_TASKS" : "", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"}) {
    const std::string value = environment_variable(variable);
    std::from_chars(value.data(), value.data() + value.size(), count);
  }
  return count;
}

std::unique_ptr<const Mpi> Mpi::load(const std::string& path) {
  const std::optional<SharedLibrary> library = find_library(path);
  return library ? std::make_unique<Mpi>(*library) : nullptr;
}

Mpi::Mpi(SharedLibrary library)
    : library_(std::move(library)), is_open_mpi_(library_.find("ompi_mpi_comm_world") != nullptr) {
  // Only MPICH's family has this, and another library would end the process over its handles.
  if (!is_open_mpi_ && library_.find("MPIR_Dup_fn") == nullptr)
    fail<DeviceError>("{} has the binary interface of neither Open MPI nor MPICH.", name());
}

Mpi::Function Mpi::bind(const char* name) const {
  void (*address)() = nullptr;
  library_.bind(address, name);
  return {name, reinterpret_cast<void*>(address)};
}

Mpi::Handle Mpi::constant(const char* open_mpi_symbol, std::uintptr_t mpich_value) const {
  return {is_open_mpi_ ? reinterpret_cast<std::uintptr_t>(bind(open_mpi_symbol).address) : mpich_value};
}

void Mpi::throw_error(const Function& function, int code) const {
  std::array<char, 2048> message = {};
  int length = 0;
  invoke(error_string_, code, message.data(), &length);
  fail<DeviceError>("{} failed: {}", function.name, message.data());
}

void Mpi::call_before_finalize(void (*function)()) const {
  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
  const auto on_delete = [](auto /*communicator*/, int /*key*/, void* value, void* /*state*/) {
    reinterpret_cast<void (*)()>(value)();
    return 0;
  };
  void* const callback =
      is_open_mpi_ ? reinterpret_cast<void*>(static_cast<int (*)(void*, int, void*, void*)>(on_delete))
                   : reinterpret_cast<void*>(static_cast<int (*)(int, int, void*, void*)>(on_delete));
  void* const no_copy = is_open_mpi_ ? bind("OMPI_C_MPI_COMM_NULL_COPY_FN").address : nullptr;
  int key = 0;
  call(bind("MPI_Comm_create_keyval"), no_copy, callback, &key, static_cast<void*>(nullptr));
  call(bind("MPI_Comm_set_attr"), constant("ompi_mpi_comm_self", 0x44000001), key,
       reinterpret_cast<void*>(function));
}

void Mpi::run(const Exchange& exchange, const std::byte* input, std::byte* output,
              Handle communicator) const {
  for (std::int64_t done = 0; done < exchange.bytes; done += most_bytes) {
    run_piece(exchange, static_cast<int>(std::min(most_bytes, exchange.bytes - done)),
              input != nullptr ? input + done : nullptr, output != nullptr ? output + done : nullptr,
              communicator);
  }
}

void Mpi::run_piece(const Exchange& exchange, int bytes, const std::byte* input, std::byte* output,
                    Handle communicator) const {
  const bool is_whole = bytes == exchange.bytes;
  const int count = bytes / size_of(exchange.numbers);
  const Handle numbers = numbers_[(is_floating(exchange.numbers) ? 2 : 0) + size_of(exchange.numbers) / 8];
  const Handle operation = operations_[static_cast<int>(exchange.reduction)];
  switch (exchange.kind) {
    case Kind::all_reduce: return call(all_reduce_, input, output, count, numbers, operation, communicator);
    case Kind::reduce_scatter:
      if (is_whole) return call(reduce_scatter_, input, output, count, numbers, operation, communicator);
      for (int root = 0, ranks = ask(size, communicator); root < ranks; ++root)
        call(reduce_, input + root * exchange.bytes, output, count, numbers, operation, root, communicator);
      return;
    case Kind::all_gather:
    case Kind::all_to_all: {
      const Function& function = exchange.kind == Kind::all_gather ? all_gather_ : all_to_all_;
      if (is_whole) return call(function, input, bytes, byte, output, bytes, byte, communicator);
      // The ranks' pieces lie further apart than they are long.
      Handle piece;
      Handle spaced;
      call(bind("MPI_Type_contiguous"), bytes, byte, &piece);
      call(bind("MPI_Type_create_resized"), piece, std::ptrdiff_t{0}, std::ptrdiff_t{exchange.bytes},
           &spaced);
      call(bind("MPI_Type_commit"), &spaced);
      call(function, input, 1, spaced, output, 1, spaced, communicator);
      for (Handle* type : {&piece, &spaced}) call(bind("MPI_Type_free"), type);
      return;
    }
    case Kind::broadcast:
      return call(broadcast_, input != nullptr ? input : output, bytes, byte, exchange.peer, communicator);
    case Kind::send: return call(send_, input, bytes, byte, exchange.peer, data_tag, communicator);
    case Kind::receive: {
      Status status = {};
      call(receive, output, bytes, byte, exchange.peer, data_tag, communicator, &status);
      if (const int sent = ask(count_, &status, byte); sent != bytes)
        fail<ValueError>("rank {} sent {} bytes, but the shape and dtype take {}.", exchange.peer, sent,
                         bytes);
    }
  }
}

}  // namespace raddle::interop
