#include <mutex>

#include "core/fail.h"
#include "core/settings.h"
#include "kernels/linalg/cusolver_api.h"
#include "kernels/linalg/solver.h"

namespace raddle::kernels {
namespace {

using namespace cusolver;

/// The largest matrices that the batched Jacobi methods take, and that the batched eliminations suit.
constexpr int most_jacobi_rows = 32;
constexpr int most_batched_rows = 256;
/// Some batched functions spend a grid's second axis on the batch.
constexpr std::int64_t most_at_once = 1 << 15;

void check(Status status) {
  if (status != 0) fail<DeviceError>("cuSOLVER failed with the status {}.", status);
}

bool goes_at_once(const SolverTask& task) {
  switch (task.kind) {
    case Decomposition::qr:
    case Decomposition::expand_q: return false;
    case Decomposition::eigh:
    case Decomposition::svd: return task.batch > 1 && task.m <= most_jacobi_rows;
    default: return task.batch > 3 && task.m == task.n && task.n <= most_batched_rows;
  }
}

struct Handles {
  Handle solver = nullptr;
  Handle blas = nullptr;
  Handle syevj = nullptr;
  Handle gesvdj = nullptr;
};

/// The calls for one matrix, or for one batch that goes at once.
class Calls {
 public:
  Calls(const Api& api, const Handles& handles, const SolverCall& call, Launcher& launcher)
      : api_(api), on_(handles), at_(call), launcher_(launcher), a_(call.arrays[0]) {}

  void run_one() {
    const int m = at_.m;
    const int n = at_.n;
    std::byte* const second = at_.arrays[1];
    switch (at_.kind) {
      case Decomposition::lu:
      case Decomposition::solve:
        call(api_.getrf.run, m, n, a_, m, work_for(api_.getrf, m, n, a_, m), second, at_.statuses);
        if (at_.kind == Decomposition::lu) return;
        return call(api_.getrs, as_it_is, n, at_.columns, a_, n, second, at_.arrays[2], n,
                    allocate(size_of(int32)));
      case Decomposition::cholesky: return call_with_work(api_.potrf, lower_triangle, n, a_, n);
      case Decomposition::qr: {
        std::byte* work = work_for(api_.geqrf, m, n, a_, m);
        return call(api_.geqrf.run, m, n, a_, m, second, work, length_, at_.statuses);
      }
      case Decomposition::expand_q: return call_with_work(api_.orgqr, m, n, at_.columns, a_, m, second);
      case Decomposition::eigh: return call_with_work(api_.syevd, job(), lower_triangle, n, a_, n, second);
      case Decomposition::svd: return svd();
    }
  }

  void run_batch(int count) {
    const int n = at_.n;
    if (at_.kind == Decomposition::cholesky)
      return call(api_.potrf_batched, lower_triangle, n, addresses(0, count), n, at_.statuses, count);
    if (at_.kind == Decomposition::eigh)
      return call_jacobi(api_.syevj_batched, std::tuple(on_.syevj, count), job(), lower_triangle, n, a_, n,
                         at_.arrays[1]);
    if (at_.kind == Decomposition::svd) {
      const auto [u, v] = vectors(std::int64_t{count} * at_.m * at_.m, std::int64_t{count} * n * n);
      return call_jacobi(api_.gesvdj_batched, std::tuple(on_.gesvdj, count), job(), at_.m, n, a_, at_.m,
                         at_.arrays[1], u, at_.m, v, n);
    }
    std::byte* matrices = addresses(0, count);
    check(api_.getrf_batched(at_.dtype, on_.blas, n, matrices, n, at_.arrays[1], at_.statuses, count));
    if (at_.kind == Decomposition::lu) return;
    int refused = 0;
    check(api_.getrs_batched(at_.dtype, on_.blas, as_it_is, n, at_.columns, matrices, n, at_.arrays[1],
                             addresses(2, count), n, &refused, count));
  }

 private:
  int job() const { return at_.has_vectors ? 1 : 0; }

  runtime::Binding reserve(std::int64_t bytes) {
    return blocks_.emplace_back(launcher_.allocator().allocate(std::max<std::int64_t>(bytes, 1))).binding();
  }
  std::byte* allocate(std::int64_t bytes) { return reserve(bytes).address(); }

  template <typename... Arguments>
  void call(const TypedFunction<Status>& function, Arguments... arguments) const {
    check(function(at_.dtype, on_.solver, arguments...));
  }

  template <typename... Arguments>
  std::byte* work_for(const WithWorkspace& function, Arguments... arguments) {
    call(function.size, arguments..., &length_);
    return allocate(std::int64_t{length_} * size_of(at_.dtype));
  }

  template <typename... Arguments>
  void call_with_work(const WithWorkspace& function, Arguments... arguments) {
    std::byte* work = work_for(function, arguments...);
    call(function.run, arguments..., work, length_, at_.statuses);
  }

  /// These take their options last.
  template <typename Options, typename... Arguments>
  void call_jacobi(const WithWorkspace& function, const Options& options, Arguments... arguments) {
    std::apply(
        [&](auto... last) {
          call(function.size, arguments..., &length_, last...);
          std::byte* work = allocate(std::int64_t{length_} * size_of(at_.dtype));
          call(function.run, arguments..., work, length_, at_.statuses, last...);
        },
        options);
  }

  /// On the device: where each matrix's part of an array is.
  std::byte* addresses(int array, int count) {
    std::vector<std::byte*> list(count);
    for (int matrix = 0; matrix < count; ++matrix)
      list[matrix] = at_.arrays[array] + matrix * at_.bytes_of(array);
    const runtime::Binding place = reserve(count * std::int64_t{sizeof(std::byte*)});
    launcher_.stream().upload(place, list.data(), count * std::int64_t{sizeof(std::byte*)});
    return place.address();
  }

  /// The Jacobi methods use U and V even if only the values are wanted.
  std::array<std::byte*, 2> vectors(std::int64_t u_elements, std::int64_t v_elements) {
    if (at_.has_vectors) return {at_.arrays[2], at_.arrays[3]};
    return {allocate(u_elements * size_of(at_.dtype)), allocate(v_elements * size_of(at_.dtype))};
  }

  /// In single precision Jacobi's method is two or three times faster, but it may not converge. In double
  /// precision it gains little, and loses two digits.
  void svd() {
    const int m = at_.m;
    const int n = at_.n;
    const bool is_single = real_dtype_of(at_.dtype) == float32;
    const runtime::Binding copy = reserve(at_.bytes_of(0));
    const auto [u, v] = vectors(std::int64_t{m} * n, std::int64_t{n} * n);
    const int is_thin = at_.columns > n ? 0 : 1;
    if (is_single) {
      launcher_.stream().copy(copy, {a_, 0, at_.bytes_of(0)}, at_.bytes_of(0));
      call_jacobi(api_.gesvdj, std::tuple(on_.gesvdj), job(), is_thin, m, n, copy.address(), m, at_.arrays[1],
                  u, m, v, n);
      int status = 0;
      launcher_.stream().download(&status, {at_.statuses, 0, sizeof(status)}, sizeof(status));
      if (status == 0) return;
    }

    const signed char wanted = !at_.has_vectors ? 'N' : is_thin != 0 ? 'S' : 'A';
    std::byte* work = work_for(api_.gesvd, m, n);
    call(api_.gesvd.run, wanted, wanted, m, n, a_, m, at_.arrays[1], u, m, copy.address(), n, work, length_,
         allocate(at_.bytes_of(1)), at_.statuses);
    if (!at_.has_vectors) return;
    // Each is 1 and then 0, as a real or a complex number.
    constexpr std::array<float, 4> singles = {1};
    constexpr std::array<double, 4> doubles = {1};
    const void* one = is_single ? static_cast<const void*>(singles.data()) : doubles.data();
    const void* zero = is_single ? static_cast<const void*>(&singles[2]) : &doubles[2];
    check(
        api_.geam(at_.dtype, on_.blas, as_adjoint, as_it_is, n, n, one, copy.address(), n, zero, v, n, v, n));
  }

  const Api& api_;
  const Handles& on_;
  SolverCall at_;
  Launcher& launcher_;
  std::byte* a_;
  int length_ = 0;  ///< Of the latest workspace.
  std::vector<runtime::Block> blocks_;
};

/// One device's.
class Cusolver final : public Solver {
 public:
  explicit Cusolver(const Api& api) : api_(api) {}

  bool gives_adjoint() const override { return false; }
  bool prefers_square_u(const SolverTask& task) const override { return goes_at_once(task); }

  void run(const SolverCall& call, Launcher& launcher) override {
    runtime::CommandStream& stream = launcher.stream();
    stream.call_library([&](void* native_handle) {
      // The handles have workspaces of their own, so the streams take turns.
      const std::lock_guard lock(mutex_);
      if (latest_) stream.wait(*latest_);
      open_on(native_handle);
      const std::int64_t step = goes_at_once(call) ? most_at_once : 1;
      for (std::int64_t matrix = 0; matrix < call.batch; matrix += step) {
        Calls calls(api_, handles_, call.from(matrix), launcher);
        step == 1 ? calls.run_one() : calls.run_batch(static_cast<int>(std::min(step, call.batch - matrix)));
      }
      latest_ = stream.record(false);
    });
  }

 private:
  void open_on(void* stream) {
    if (handles_.solver == nullptr) check(api_.create(&handles_.solver));
    if (handles_.blas == nullptr) check(api_.create_blas(&handles_.blas));
    if (handles_.syevj == nullptr) check(api_.create_syevj_options(&handles_.syevj));
    if (handles_.gesvdj == nullptr) check(api_.create_gesvdj_options(&handles_.gesvdj));
    check(api_.set_stream(handles_.solver, stream));
    check(api_.set_blas_stream(handles_.blas, stream));
  }

  Api api_;
  std::mutex mutex_;
  Handles handles_;
  std::unique_ptr<runtime::Marker> latest_;
};

Api load_api() {
  const std::string chosen = environment_variable("RADDLE_CUSOLVER_LIBRARY");
  std::vector<std::string> paths;
  // Those of CUDA 13 and of CUDA 12.
  for (const std::string& folder : runtime::cuda_toolkit_folders()) {
    for (const int major : {12, 11}) paths.push_back(text("{}libcusolver.so.{}", folder, major));
  }
  const auto library = runtime::SharedLibrary::open(chosen.empty() ? paths : std::vector{chosen});
  if (library) return Api(*library);
  if (!chosen.empty())
    fail<DeviceError>("RADDLE_CUSOLVER_LIBRARY names {}, which could not be loaded.", chosen);
  throw DeviceError(
      "cuSOLVER was not found. Install the CUDA toolkit, or set RADDLE_CUSOLVER_LIBRARY to its path.");
}

}  // namespace

Solver& cusolver_for(const runtime::Backend& backend) {
  // Never destroyed: the driver may have gone first.
  static constinit std::array<Cusolver*, runtime::max_devices> by_device = {};
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  Cusolver*& solver = by_device[backend.id()];
  if (solver == nullptr) solver = new Cusolver(load_api());
  return *solver;
}

}  // namespace raddle::kernels
