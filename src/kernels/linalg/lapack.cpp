#include <cstring>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "kernels/linalg/solver.h"
#include "kernels/linalg/typed_function.h"
#include "raddle/settings.h"
#include "runtime/cpu/thread_pool.h"

namespace raddle::kernels {
namespace {

using runtime::SharedLibrary;

/// Fortran takes everything by address, and then the length of each string.
class FortranFunction {
 public:
  FortranFunction(const SharedLibrary& library, std::string_view real_name,
                  std::string_view complex_name = {})
      // SciPy's build of OpenBLAS gives its names a prefix.
      : function_(library, library.find("scipy_dgetrf_") != nullptr ? "scipy_{}{}_" : "{}{}_", "sdcz",
                  real_name, complex_name) {}

  template <typename... Arguments>
  void operator()(DType dtype, Arguments... arguments) const {
    constexpr std::size_t letter = 1;
    function_(dtype, address_of(arguments)..., letter, letter);
  }

 private:
  template <typename T>
  static const void* address_of(const T& argument) {
    if constexpr (std::is_pointer_v<T>) {
      return argument;
    } else {
      return &argument;
    }
  }

  TypedFunction<void> function_;
};

/// One thread's scratch memory.
class Workspaces {
 public:
  std::byte* take(int which, std::int64_t count, DType dtype) {
    std::vector<std::byte>& area = areas_[which];
    area.resize(std::max<std::size_t>(area.size(), std::max<std::int64_t>(count, 1) * size_of(dtype)));
    return area.data();
  }

  /// Asks `call(work, length)` how much it wants, and then calls it with that.
  void with_work(DType dtype, FunctionRef<void(std::byte* work, int length)> call) {
    std::array<double, 2> answer = {};
    call(reinterpret_cast<std::byte*>(answer.data()), -1);
    float single = 0;
    std::memcpy(&single, answer.data(), sizeof(single));
    // A float32 may have rounded the length down.
    const double wanted =
        real_dtype_of(dtype) == float32 ? static_cast<double>(single) * (1 + 0x1p-22) : answer[0];
    const auto length = static_cast<int>(std::clamp<double>(wanted, 1, INT32_MAX));
    call(take(0, length, dtype), length);
  }

 private:
  std::array<std::vector<std::byte>, 4> areas_;
};

class Lapack final : public Solver {
 public:
  explicit Lapack(const SharedLibrary& library)
      : getrf_(library, "getrf"),
        getrs_(library, "getrs"),
        potrf_(library, "potrf"),
        geqrf_(library, "geqrf"),
        orgqr_(library, "orgqr", "ungqr"),
        syevd_(library, "syevd", "heevd"),
        gesdd_(library, "gesdd"),
        gesvd_(library, "gesvd") {}

  bool gives_adjoint() const override { return true; }

  void run(const SolverCall& call, Launcher& /*launcher*/) override {
    // The library has threads of its own for a large matrix. OpenBLAS has buffers for only so many callers.
    const bool are_small = std::max({call.m, call.n, call.columns}) <= 48;
    const std::int64_t parts = are_small ? std::min<std::int64_t>(call.batch, 16) : 1;
    runtime::parallel_for(parts, [&](std::int64_t first, std::int64_t stop) {
      Workspaces spaces;
      for (std::int64_t matrix = call.batch * first / parts; matrix < call.batch * stop / parts; ++matrix)
        run_one(call.from(matrix), spaces);
    });
  }

 private:
  void run_one(const SolverCall& at, Workspaces& spaces) const {
    std::byte* const a = at.arrays[0];
    switch (at.kind) {
      case Decomposition::lu: return getrf_(at.dtype, at.m, at.n, a, at.m, at.arrays[1], at.statuses);
      case Decomposition::solve:
        getrf_(at.dtype, at.n, at.n, a, at.n, at.arrays[1], at.statuses);
        if (*at.statuses != 0) return;
        return getrs_(at.dtype, 'N', at.n, at.columns, a, at.n, at.arrays[1], at.arrays[2], at.n,
                      at.statuses);
      case Decomposition::cholesky: return potrf_(at.dtype, 'L', at.n, a, at.n, at.statuses);
      case Decomposition::qr:
        return spaces.with_work(at.dtype, [&](std::byte* work, int length) {
          geqrf_(at.dtype, at.m, at.n, a, at.m, at.arrays[1], work, length, at.statuses);
        });
      case Decomposition::expand_q:
        return spaces.with_work(at.dtype, [&](std::byte* work, int length) {
          orgqr_(at.dtype, at.m, at.n, at.columns, a, at.m, at.arrays[1], work, length, at.statuses);
        });
      case Decomposition::eigh: return eigh(at, spaces);
      case Decomposition::svd: return svd(at, spaces);
    }
  }

  void eigh(const SolverCall& at, Workspaces& spaces) const {
    const char job = at.has_vectors ? 'V' : 'N';
    const int integer_count = 3 + 5 * at.n;
    std::byte* integers = spaces.take(1, integer_count, int32);
    spaces.with_work(at.dtype, [&](std::byte* work, int length) {
      if (!is_complex(at.dtype)) {
        return syevd_(at.dtype, job, 'L', at.n, at.arrays[0], at.n, at.arrays[1], work, length, integers,
                      integer_count, at.statuses);
      }
      const int real_count = at.has_vectors ? 1 + 5 * at.n + 2 * at.n * at.n : at.n;
      syevd_(at.dtype, job, 'L', at.n, at.arrays[0], at.n, at.arrays[1], work, length,
             spaces.take(2, real_count, real_dtype_of(at.dtype)), real_count, integers, integer_count,
             at.statuses);
    });
  }

  void svd(const SolverCall& at, Workspaces& spaces) const {
    const char job = !at.has_vectors ? 'N' : at.columns > at.n ? 'A' : 'S';
    const std::int64_t n = at.n;
    const std::int64_t real_count = at.has_vectors ? n * std::max(5 * n + 7, 2 * (at.m + n) + 1) : 7 * n;
    std::byte* integers = spaces.take(1, 8 * n, int32);
    std::byte* reals = is_complex(at.dtype) ? spaces.take(2, real_count, real_dtype_of(at.dtype)) : nullptr;
    std::byte* copy = spaces.take(3, at.m * n, at.dtype);
    std::memcpy(copy, at.arrays[0], at.bytes_of(0));
    const auto run = [&](const FortranFunction& function, auto... jobs) {
      return [&, jobs...](std::byte* a, auto... spares) {
        spaces.with_work(at.dtype, [&](std::byte* work, int length) {
          function(at.dtype, jobs..., at.m, at.n, a, at.m, at.arrays[1], at.arrays[2], at.m, at.arrays[3],
                   at.n, work, length, spares..., at.statuses);
        });
      };
    };
    is_complex(at.dtype) ? run(gesdd_, job)(copy, reals, integers) : run(gesdd_, job)(copy, integers);
    if (*at.statuses == 0) return;
    // Divide and conquer now and then fails on the graded spectra of tensor networks, where QR steps do not.
    is_complex(at.dtype) ? run(gesvd_, job, job)(at.arrays[0], reals) : run(gesvd_, job, job)(at.arrays[0]);
  }

  FortranFunction getrf_;
  FortranFunction getrs_;
  FortranFunction potrf_;
  FortranFunction geqrf_;
  FortranFunction orgqr_;
  FortranFunction syevd_;
  FortranFunction gesdd_;
  FortranFunction gesvd_;
};

SharedLibrary open_lapack(const std::string& chosen) {
  if (!chosen.empty()) {
    try {
      return SharedLibrary::open_file(chosen);
    } catch (const FileError& error) {
      fail<DeviceError>("the LAPACK library {} could not be loaded: {}.", chosen, error.what());
    }
  }
  const std::optional<SharedLibrary> found = SharedLibrary::open(
      {"libopenblas.so.0", "liblapack.so.3", "/System/Library/Frameworks/Accelerate.framework/Accelerate"});
  if (found) return *found;
  throw DeviceError(
      "LAPACK was not found. Install OpenBLAS, or set RADDLE_LAPACK_LIBRARY to a library's path.");
}

}  // namespace

Solver& lapack_solver() {
  struct Loaded {
    std::mutex mutex;
    std::map<std::string, Lapack> by_setting;
  };
  // Never destroyed: another thread may still be working at exit.
  static auto* loaded = new Loaded;
  const std::string chosen = lapack_library();
  const std::lock_guard lock(loaded->mutex);
  const auto known = loaded->by_setting.find(chosen);
  return known != loaded->by_setting.end()
             ? known->second
             : loaded->by_setting.emplace(chosen, open_lapack(chosen)).first->second;
}

}  // namespace raddle::kernels
