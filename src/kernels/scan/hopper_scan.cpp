#include "kernels/scan/hopper_scan.h"

#include <string>
#include <string_view>

#include "core/arithmetic.h"
#include "core/counters.h"
#include "core/format.h"
#include "core/numbers.h"
#include "kernels/scan/scan_kernel.h"

namespace raddle::kernels {
namespace {

constexpr std::string_view scan_source =
#include "kernels/scan/hopper_scan.cu.inc"
    ;

/// The kernel's first parameter, as in hopper_scan.cu.
struct Parameter {
  std::byte* board;
  const std::byte* input;
  std::int64_t row_bytes;
  std::int64_t input_bytes;
  std::int32_t tiles;
};

class HopperScan final : public Variant {
 public:
  explicit HopperScan(const ScanTiling& tiling) : tiling_(tiling) {}

  std::string name() const override {
    return text("hopper scan {} warps of {}x{}", tiling_.team.teams, tiling_.team.unroll, tiling_.lanes);
  }

  void build(const Problem& problem, runtime::Backend& backend) override {
    const DType wide = scan_accumulator(problem.accesses[0].dtype);
    // What a thread needs beside its elements not to spill, and what a compute unit has.
    const int spare_registers = is_floating(wide) && tiling_.team.unroll <= 8 ? 32 : 48;
    constexpr int all_registers = 64 << 10;
    const char kind = is_floating(wide) ? 'f' : is_signed(wide) ? 'i' : 'u';
    std::string source = text("using Total = {}{};\n", std::string(1, kind), 8 * size_of(wide));
    const auto define = [&](std::string_view name, std::int64_t value) {
      source += text("constexpr int {} = {};\n", name, value);
    };
#define RADDLE_DEFINE_JOB(name) define(#name, name);
    RADDLE_HOPPER_SCAN_JOBS(RADDLE_DEFINE_JOB)
#undef RADDLE_DEFINE_JOB
    const int threads = tiling_.team.threads();
    define("held_binding", std::ssize(problem.bindings));
    define("warp_threads", tiling_.team.size);
    define("warps", tiling_.team.teams);
    define("thread_elements", thread_elements());
    define("tile_bytes", threads * thread_elements() * size_of(problem.operand_dtypes[0]));
    define("resident_groups",
           all_registers / threads / (thread_elements() * size_of(wide) / 4 + spare_registers));
    kernel_ = &compile(backend, runtime::NativeKernel{.entry = "hopper_scan",
                                                      .source = source.append(scan_source),
                                                      .function = trace_hopper_scan_jobs(problem, tiling_),
                                                      .threads = threads});
  }

  void launch(const Problem& problem, Launcher& launcher) const override {
    const ScanGeometry& at = scan_of(problem);
    const std::int64_t tiles = ceil_div(at.length, tiling_.team.threads() * thread_elements());
    const int node_bytes = 2 * size_of(scan_accumulator(problem.accesses[0].dtype));
    const std::int64_t bytes = size_of(uint64) + at.outer * 2 * tiles * node_bytes;
    const runtime::Block board = launcher.allocator().allocate(bytes);
    launcher.stream().fill(board.binding(), 0, bytes);
    const std::int64_t row_bytes = at.length * size_of(problem.operand_dtypes[0]);
    const Parameter parameter{.board = board.binding().address(),
                              .input = problem.bindings[0].address(),
                              .row_bytes = row_bytes,
                              .input_bytes = at.outer * row_bytes,
                              .tiles = static_cast<std::int32_t>(tiles)};
    launcher.begin(problem);
    launcher.add({at.length});
    // The kernel puts its own array in this binding's place.
    launcher.add(problem.bindings[0]);
    launcher.stream().launch(*kernel_, {.groups = at.outer * tiles,
                                        .bindings = launcher.bindings(),
                                        .scalars = launcher.scalars(),
                                        .native_parameter = std::as_bytes(std::span(&parameter, 1))});
    counters.kernels_launched.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  int thread_elements() const { return tiling_.team.unroll * tiling_.lanes; }

  ScanTiling tiling_;
  const runtime::Executable* kernel_ = nullptr;
};

}  // namespace

std::unique_ptr<Variant> hopper_scan(const lang::TeamShape& team, int lanes) {
  return std::make_unique<HopperScan>(ScanTiling{team, lanes});
}

}  // namespace raddle::kernels
