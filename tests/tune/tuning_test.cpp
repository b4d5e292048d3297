#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <set>

#include "kernels/pending_problem.h"
#include "runtime/disk_cache.h"
#include "tune/trials.h"

namespace raddle::tune {
namespace {

using kernels::Launcher;
using kernels::Problem;

/// The real kernel with a flaw.
class FlawedVariant final : public kernels::Variant {
 public:
  enum class Flaw : std::uint8_t { none, writes_nothing, writes_zeros, does_not_build };

  explicit FlawedVariant(Flaw flaw) : flaw_(flaw) {}

  std::string name() const override { return std::to_string(static_cast<int>(flaw_)); }
  void build(const Problem& problem, runtime::Backend& backend) override {
    if (flaw_ == Flaw::does_not_build) throw DeviceError("too many registers");
    real_ = kernels::reference_for(problem, backend.capabilities());
    real_->build(problem, backend);
  }
  void launch(const Problem& problem, Launcher& launcher) const override {
    const runtime::Binding& output = problem.bindings[problem.accesses[problem.stores[0].access].binding];
    if (flaw_ == Flaw::none) real_->launch(problem, launcher);
    if (flaw_ == Flaw::writes_zeros) launcher.stream().fill(output, 0, output.size - output.offset);
  }

 private:
  Flaw flaw_;
  std::unique_ptr<Variant> real_;
};

class Tuning : public EngineTest {
 protected:
  void SetUp() override {
    if (!RADDLE_WITH_AUTOTUNE) GTEST_SKIP() << "This build does not tune.";
    if (!RADDLE_WITH_FUSION) GTEST_SKIP() << "This build does not fuse.";
    set_autotune(true);
  }

  /// A column sum has two variants on a CPU. A new stream has no plans yet, as in a new process.
  static std::int64_t trials_of_column_sum(std::int64_t rows, std::int64_t columns) {
    const StreamScope scope{Stream(Device::cpu())};
    const std::int64_t before = stats().tuning_trials;
    const Tensor total =
        sum(asarray(std::vector<float>(rows * columns, 1), {rows, columns}, Device::cpu()), 0);
    EXPECT_THAT(total.to_vector<std::int64_t>(), testing::Each(rows));
    return stats().tuning_trials - before;
  }
};

TEST_F(Tuning, TrialsRejectFlawedVariantsAndLeaveTheOutputAlone) {
  using enum FlawedVariant::Flaw;
  const Tensor x = small_numbers({64, 64}, float32, Device::cpu(), 1);
  const Tensor product = matmul(x, x);
  PendingProblem pending(product);
  pending.fill_output(0);
  kernels::Variants variants;
  for (const auto flaw : {writes_zeros, does_not_build, none, writes_nothing}) {
    variants.push_back(std::make_unique<FlawedVariant>(flaw));
  }
  fusion::Queue& queue = *fusion::Queue::current(Device::cpu());
  Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
  EXPECT_EQ(run_trials(pending.problem(), variants, launcher), 2);
  EXPECT_THAT(pending.output().to_vector<float>(), testing::Each(0));
}

#if RADDLE_WITH_AUTOTUNE
TEST_F(Tuning, TimingsForATableTakeTurnsAmongCopiesOfTheInputs) {
  class Noting final : public kernels::Variant {
   public:
    explicit Noting(std::set<const void*>& seen) : seen_(seen) {}
    std::string name() const override { return "noting"; }
    void build(const Problem& problem, runtime::Backend& backend) override { real_.build(problem, backend); }
    void launch(const Problem& problem, Launcher& launcher) const override {
      EXPECT_EQ(*reinterpret_cast<const float*>(problem.bindings[0].address()), 7);
      seen_.insert(problem.bindings[0].memory);
      real_.launch(problem, launcher);
    }

   private:
    std::set<const void*>& seen_;
    FlawedVariant real_{FlawedVariant::Flaw::none};
  };
  const Tensor x = asarray(std::vector<float>(1 << 15, 7), {2, 1 << 14}, Device::cpu());
  const Tensor product = matmul(x, matrix_transpose(x));
  PendingProblem pending(product);
  std::set<const void*> seen;
  kernels::Variants variants;
  variants.push_back(std::make_unique<FlawedVariant>(FlawedVariant::Flaw::writes_zeros));
  variants.push_back(std::make_unique<Noting>(seen));
  fusion::Queue& queue = *fusion::Queue::current(Device::cpu());
  Launcher launcher(queue.backend(), queue.stream(), queue.allocator());
  EXPECT_THAT(time_from_memory(pending.problem(), variants, launcher),
              testing::ElementsAre(HUGE_VAL, testing::Lt(HUGE_VAL)));
  EXPECT_GT(seen.size(), 1);
}
#endif

TEST_F(Tuning, AnUpdateInPlaceHappensOnce) {
  Tensor x = asarray(std::vector<float>(1024 * 1024, 1), {1024, 1024}, Device::cpu());
  const std::int64_t before = stats().tuning_trials;
  x += 1;
  const Tensor total = sum(x, 0);
  EXPECT_THAT(total.to_vector<float>(), testing::Each(2048));
  EXPECT_EQ(x.to_vector<float>(), std::vector<float>(x.size(), 2));
  EXPECT_GT(stats().tuning_trials, before);
}

TEST_F(Tuning, ASizeClassIsTunedOnceAndOnlyWhenItPays) {
  EXPECT_EQ(trials_of_column_sum(400, 16), 0);
  set_autotune(false);
  EXPECT_EQ(trials_of_column_sum(4096, 512), 0);
  set_autotune(true);
  EXPECT_GT(trials_of_column_sum(4096, 512), 0);
  EXPECT_EQ(trials_of_column_sum(4000, 512), 0);
  use_fresh_cache();
  EXPECT_GT(trials_of_column_sum(4000, 512), 0);
}

TEST_F(Tuning, ALaterProcessReusesAStoredResultUnlessItsNameIsStale) {
  const std::filesystem::path folder = use_fresh_cache() / "v1";
  // A child process forgets its results as it ends. It must not need the pool, whose threads it lacks.
  const auto tunes_in_child = [] {
    const pid_t child = fork();
    if (child == 0) {
      set_threads(1);
      _exit(trials_of_column_sum(1024, 1024) > 0 ? 1 : 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFEXITED(status));
    return WEXITSTATUS(status) == 1;
  };
  EXPECT_TRUE(tunes_in_child());
  EXPECT_FALSE(tunes_in_child());

  int renamed = 0;
  const std::vector<std::filesystem::directory_entry> entries(std::filesystem::directory_iterator(folder),
                                                              {});
  for (const std::filesystem::directory_entry& entry : entries) {
    constexpr int magic_bytes = 8;
    Digest key;
    std::ifstream(entry.path(), std::ios::binary)
        .ignore(magic_bytes)
        .read(reinterpret_cast<char*>(&key), sizeof key);
    if (!runtime::read_cache_entry(key).value_or("").starts_with("row ")) continue;
    runtime::write_cache_entry(key, "a variant that is gone");
    ++renamed;
  }
  ASSERT_EQ(renamed, 1);
  EXPECT_TRUE(tunes_in_child());
  EXPECT_FALSE(tunes_in_child());
}

}  // namespace
}  // namespace raddle::tune
