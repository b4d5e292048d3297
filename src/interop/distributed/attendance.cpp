#include "interop/distributed/attendance.h"

#include <utility>

#include "core/fail.h"

namespace raddle::interop {
namespace {

constexpr int farewell_tag = 1;
constexpr int missed_tag = 2;

}  // namespace

Attendance::Attendance(const Mpi& mpi, Mpi::Handle communicator, int rank, int ranks)
    : mpi_(mpi), communicator_(communicator), rank_(rank), peers_(ranks) {}

void Attendance::count(const Exchange& exchange) {
  if (!exchange.is_collective()) {
    Peer& peer = peers_[exchange.peer];
    ++(exchange.kind == Exchange::Kind::send ? peer.sent : peer.received);
    return;
  }
  std::uint64_t digest = digest_.load(std::memory_order_relaxed);
  for (const std::int64_t word :
       {exchange.bytes, std::int64_t{exchange.peer}, static_cast<std::int64_t>(exchange.kind),
        static_cast<std::int64_t>(exchange.numbers), static_cast<std::int64_t>(exchange.reduction)})
    digest = (digest ^ word) * 0x100000001b3 + 1;
  digest_.store(digest, std::memory_order_relaxed);
  collectives_.fetch_add(1, std::memory_order_relaxed);
}

void Attendance::tell(int peer, int tag) {
  Counts& own = peers_[peer].own;
  own = {rank_, collectives_, digest_, peers_[peer].sent, peers_[peer].received};
  mpi_.call(mpi_.start_send, &own, int{sizeof own}, mpi_.byte, peer, tag, communicator_,
            &requests_.emplace_back());
}

bool Attendance::hear(int tag, Counts& counts) const {
  Mpi::Status status = {};
  int has_come = 0;
  mpi_.call(mpi_.probe, mpi_.any_source, tag, communicator_, &has_come, &status);
  if (has_come != 0)
    mpi_.call(mpi_.receive, &counts, int{sizeof counts}, mpi_.byte, mpi_.any_source, tag, communicator_,
              &status);
  return has_come != 0;
}

bool Attendance::misses(const Counts& left) const {
  const Peer& peer = peers_[left.rank];
  return collectives_ > left.collectives || peer.received > left.sent || peer.sent > left.received;
}

void Attendance::take_farewells() {
  for (Counts counts; hear(farewell_tag, counts);) farewells_.push_back(counts);
  for (const Counts& left : farewells_) {
    if (misses(left) && !std::exchange(peers_[left.rank].has_been_answered, true))
      tell(static_cast<int>(left.rank), missed_tag);
  }
}

void Attendance::say_farewell() {
  for (int peer = 0; peer < std::ssize(peers_); ++peer) {
    if (peer != rank_ && !std::exchange(peers_[peer].has_been_answered, true)) tell(peer, farewell_tag);
  }
}

bool Attendance::have_all_left() {
  if (Counts waiter; hear(missed_tag, waiter))
    fail<DeviceError>("it is exiting while rank {} of its group still waits for it.", waiter.rank);
  take_farewells();
  for (const Counts& left : farewells_) {
    if (misses(left) || (left.collectives == collectives_ && left.digest != digest_)) {
      fail<DeviceError>(
          "rank {} of its group made other calls, or gave other sizes or dtypes, so results may be wrong.",
          left.rank);
    }
  }
  if (farewells_.size() + 1 < peers_.size()) return false;
  Mpi::Status status = {};
  for (Mpi::Handle request : std::exchange(requests_, {})) mpi_.call(mpi_.wait, &request, &status);
  return true;
}

}  // namespace raddle::interop
