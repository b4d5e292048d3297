#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "interop/distributed/exchange.h"
#include "runtime/shared_library.h"

namespace raddle::interop {

/// An MPI library, of either binary interface: Open MPI's, whose handles are pointers, or MPICH's, whose
/// handles are integers. Intel MPI, MVAPICH and Cray's MPI have the latter.
class Mpi {
 public:
  /// A communicator, a datatype, an operation or a request. An integer handle is its low half.
  struct Handle {
    std::uintptr_t bits = 0;
  };
  using Status = std::array<std::int64_t, 4>;
  struct Function {
    const char* name;
    void* address = nullptr;
  };
  static constexpr int thread_multiple = 3;

  /// The program's own MPI if it has one, or else its launcher's. Null if it has neither, and `path` is
  /// empty.
  static std::unique_ptr<const Mpi> load(const std::string& path);
  /// How many processes the launcher says that it has started; 0 if it does not say.
  static int launched_processes();

  explicit Mpi(runtime::SharedLibrary library);

  /// The arguments must have the types of the C prototype, with `Handle` for handles. Throws DeviceError.
  template <typename... Arguments>
  void call(const Function& function, Arguments... arguments) const {
    const int code =
        is_open_mpi_ ? invoke(function, raw<void*>(arguments)...) : invoke(function, raw<int>(arguments)...);
    if (code != 0) throw_error(function, code);
  }
  /// For a function whose last argument is an integer result.
  template <typename... Arguments>
  int ask(const Function& function, Arguments... arguments) const {
    int answer = 0;
    call(function, arguments..., &answer);
    return answer;
  }

  /// Host memory. A rank passes null for what it does not give or get.
  void run(const Exchange& exchange, const std::byte* input, std::byte* output, Handle communicator) const;
  /// Has `function` called first thing in MPI_Finalize, whoever calls that.
  void call_before_finalize(void (*function)()) const;

  const std::string& name() const { return library_.name(); }

 private:
  template <typename Raw, typename Argument>
  static auto raw(Argument argument) {
    if constexpr (!std::is_same_v<Argument, Handle>) {
      return argument;
    } else if constexpr (std::is_pointer_v<Raw>) {
      return reinterpret_cast<Raw>(argument.bits);
    } else {
      return static_cast<Raw>(argument.bits);
    }
  }
  template <typename... Arguments>
  static int invoke(const Function& function, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(function.address)(arguments...);
  }
  [[noreturn]] void throw_error(const Function& function, int code) const;
  Function bind(const char* name) const;
  Handle constant(const char* open_mpi_symbol, std::uintptr_t mpich_value) const;
  void run_piece(const Exchange& exchange, int bytes, const std::byte* input, std::byte* output,
                 Handle communicator) const;

  runtime::SharedLibrary library_;
  bool is_open_mpi_;

 public:
  const Function initialized = bind("MPI_Initialized");
  const Function init_thread = bind("MPI_Init_thread");
  const Function query_thread = bind("MPI_Query_thread");
  const Function finalized = bind("MPI_Finalized");
  const Function finalize = bind("MPI_Finalize");
  const Function rank = bind("MPI_Comm_rank");
  const Function size = bind("MPI_Comm_size");
  const Function duplicate = bind("MPI_Comm_dup");
  const Function split = bind("MPI_Comm_split");
  const Function split_by_type = bind("MPI_Comm_split_type");
  const Function free_communicator = bind("MPI_Comm_free");
  const Function set_error_handler = bind("MPI_Comm_set_errhandler");
  const Function barrier = bind("MPI_Barrier");
  const Function start_send = bind("MPI_Isend");
  const Function receive = bind("MPI_Recv");
  const Function probe = bind("MPI_Iprobe");
  const Function wait = bind("MPI_Wait");

  const Handle world = constant("ompi_mpi_comm_world", 0x44000000);
  const Handle byte = constant("ompi_mpi_byte", 0x4c00010d);
  const Handle errors_return = constant("ompi_mpi_errors_return", 0x54000001);
  const Handle no_info = constant("ompi_mpi_info_null", 0x1c000000);
  const int any_source = is_open_mpi_ ? -1 : -2;
  const int shared_memory = is_open_mpi_ ? 0 : 1;

 private:
  const Function error_string_ = bind("MPI_Error_string");
  const Function all_reduce_ = bind("MPI_Allreduce");
  const Function reduce_ = bind("MPI_Reduce");
  const Function reduce_scatter_ = bind("MPI_Reduce_scatter_block");
  const Function all_gather_ = bind("MPI_Allgather");
  const Function all_to_all_ = bind("MPI_Alltoall");
  const Function broadcast_ = bind("MPI_Bcast");
  const Function send_ = bind("MPI_Send");
  const Function count_ = bind("MPI_Get_count");

  /// int32, int64, float32 and float64.
  const std::array<Handle, 4> numbers_ = {
      constant("ompi_mpi_int32_t", 0x4c000439), constant("ompi_mpi_int64_t", 0x4c00083a),
      constant("ompi_mpi_float", 0x4c00040a), constant("ompi_mpi_double", 0x4c00080b)};
  /// In the order of `Reduction`.
  const std::array<Handle, 4> operations_ = {
      constant("ompi_mpi_op_sum", 0x58000003), constant("ompi_mpi_op_prod", 0x58000004),
      constant("ompi_mpi_op_max", 0x58000001), constant("ompi_mpi_op_min", 0x58000002)};
};

}  // namespace raddle::interop
