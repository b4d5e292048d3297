// Times all_reduce beside MPI_Allreduce on buffers that exist already. Start it with its MPI's launcher.

#define MPICH_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#include <raddle/raddle.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

namespace rd = raddle;

namespace {

constexpr int rounds = 41;

template <typename Call>
double seconds_of(int calls, const Call& call) {
  // The first call of a round finds the other's buffers in the cache.
  call();
  const double start = MPI_Wtime();
  for (int i = 0; i < calls; ++i) call();
  return (MPI_Wtime() - start) / calls;
}

double median(std::array<double, rounds> values) {
  std::sort(values.begin(), values.end());
  return values[rounds / 2];
}

void compare(int count) {
  const rd::Tensor x = rd::random::normal({count}, rd::float32, rd::Device::cpu());
  const std::vector<float> values = x.to_vector<float>();
  std::vector<float> sums(count);
  const auto direct = [&] {
    MPI_Allreduce(values.data(), sums.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };
  direct();
  if (rd::distributed::all_reduce(x).to_vector<float>() != sums) throw rd::Error("the sums differ");
  const int calls = std::clamp((4 << 20) / count, 2, 1000);
  std::array<double, rounds> own = {};
  std::array<double, rounds> peer = {};
  for (int round = 0; round < rounds; ++round) {
    own[round] = seconds_of(calls, [&] { rd::distributed::all_reduce(x); });
    peer[round] = seconds_of(calls, direct);
  }
  if (rd::distributed::Group::world().rank() == 0) {
    std::printf("%10zu bytes: Raddle %10.2f us, MPI %10.2f us, %.2f times as long\n", count * sizeof(float),
                median(own) * 1e6, median(peer) * 1e6, median(own) / median(peer));
  }
}

}  // namespace

int main() try {
  int threading = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  rd::random::seed(rd::distributed::Group::world().rank());
  for (int count = 256; count <= 16 << 20; count *= 4) compare(count);
  return MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "all_reduce: %s\n", error.what());
  return 1;
}
