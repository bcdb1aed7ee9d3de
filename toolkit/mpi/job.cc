#include "toolkit/mpi/job.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <numeric>
#include <thread>

#include "graph/base/cpu.h"
#include "toolkit/mpi/library.h"

namespace octet::internal {
namespace {

// An int in MPICH and a pointer in Open MPI. On x86-64 a word passes, and receives, either.
using Handle = intptr_t;

// MPI counts in ints.
constexpr int64_t kMostAtOnce = 1 << 30;
constexpr int kThreadsTakeTurns = 2;  // MPI_THREAD_SERIALIZED

struct Constants {
  Handle world, byte, float32, float64, int64, sum, in_place;
};

Constants ConstantsOf(const MpiLibrary& library) {
  if (library.family == MpiFamily::kMpich)
    return {0x44000000, 0x4c00010d, 0x4c00040a, 0x4c00080b, 0x4c00083a, 0x58000003, -1};
  const auto at = [&](const char* name) {
    return reinterpret_cast<Handle>(dlsym(library.handle, name));
  };
  return {at("ompi_mpi_comm_world"),
          at("ompi_mpi_byte"),
          at("ompi_mpi_float"),
          at("ompi_mpi_double"),
          at("ompi_mpi_int64_t"),
          at("ompi_mpi_op_sum"),
          1};
}

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(const MpiLibrary& library)
      : library_(library.handle), constants_(ConstantsOf(library)) {
    starter_ = Asks("MPI_Initialized") ? 0 : getpid();
    if (int level = 0; starter_ != 0)
      Call("MPI_Init_thread", nullptr, nullptr, kThreadsTakeTurns, &level);
    // The host's own messages stay apart from these.
    Call("MPI_Comm_dup", constants_.world, &communicator_);
    Call("MPI_Comm_rank", communicator_, &rank_);
    Call("MPI_Comm_size", communicator_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  // MPI's own wait spins, which takes the CPU from a rank that still works.
  void Meet(std::span<const int64_t> own, std::span<int64_t> all) override {
    constexpr std::chrono::microseconds kSpin(500);
    constexpr std::chrono::microseconds kLongestNap(2000);
    const auto count = static_cast<int>(own.size());
    Handle request = 0;
    Call("MPI_Iallgather", own.data(), count, constants_.int64, all.data(), count, constants_.int64,
         communicator_, &request);
    std::array<int64_t, 8> status{};
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; Call("MPI_Test", &request, &done, status.data()), done == 0;) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited < kSpin) {
        sched_yield();
      } else {
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 16, kLongestNap));
      }
    }
  }

  void Gather(std::string_view own, std::span<const int64_t> sizes, char* all) override {
    std::vector<int64_t> starts(size_ + 1);
    std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
    std::ranges::copy(own, all + starts[rank_]);
    std::vector<int> counts(size_);
    std::vector<int> offsets(size_);
    for (int64_t first = 0; first < starts.back(); first += kMostAtOnce) {
      const auto within = [&](int64_t place) {
        return static_cast<int>(std::clamp<int64_t>(place - first, 0, kMostAtOnce));
      };
      for (int rank = 0; rank < size_; ++rank) {
        offsets[rank] = within(starts[rank]);
        counts[rank] = within(starts[rank + 1]) - offsets[rank];
      }
      Call("MPI_Allgatherv", constants_.in_place, 0, constants_.byte, all + first, counts.data(),
           offsets.data(), constants_.byte, communicator_);
    }
  }

  void Sum(Tensor values) override {
    const DType dtype = values.dtype();
    const Handle type = dtype == DType::kFloat32   ? constants_.float32
                        : dtype == DType::kFloat64 ? constants_.float64
                                                   : constants_.int64;
    for (int64_t first = 0; first < values.size(); first += kMostAtOnce) {
      Call("MPI_Allreduce", constants_.in_place, values.data<char>() + first * SizeOf(dtype),
           static_cast<int>(std::min(values.size() - first, kMostAtOnce)), type, constants_.sum,
           communicator_);
    }
  }

  // Not in a forked child, nor where the host started MPI.
  bool MustFinalize() const { return starter_ == getpid() && !Asks("MPI_Finalized"); }
  void Finalize() const { Call("MPI_Finalize"); }

 private:
  // By MPI's default, a call that fails ends the job.
  template <typename... Arguments>
  void Call(const char* name, Arguments... arguments) const {
    reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  bool Asks(const char* name) const {
    int answer = 0;
    Call(name, &answer);
    return answer != 0;
  }

  void* library_;
  Constants constants_;
  pid_t starter_ = 0;
  Handle communicator_ = 0;
  int rank_ = 0;
  int size_ = 1;
};

// Ranks of one machine that are not bound to CPUs of their own would each take all.
absl::StatusOr<int> ThreadsOfRank(Team& team) {
  struct {
    std::array<char, 256> host;
    cpu_set_t cpus;
  } place{};
  gethostname(place.host.data(), place.host.size());
  sched_getaffinity(0, sizeof(place.cpus), &place.cpus);
  const Tensor own(DType::kUint8, {sizeof(place)}, &place);
  OCTET_ASSIGN_OR_RETURN(const std::vector<Parcel> all, team.Exchange({own}));
  const auto sharers =
      std::ranges::count_if(all, [&](const Parcel& other) { return Identical(other[0], own); });
  return std::max(AvailableCpus() / static_cast<int>(sharers), 1);
}

absl::StatusOr<MpiJob*> Join() {
  const Launcher launcher = FindLauncher();
  OCTET_ASSIGN_OR_RETURN(const MpiLibrary library, LoadMpi(launcher));
  static auto* const transport = new MpiTransport(library);
  static auto* const job = new MpiJob{Team(transport), 1};
  std::atexit([] {
    if (!transport->MustFinalize()) return;
    job->team.Leave();
    transport->Finalize();
  });
  OCTET_REQUIRE(launcher.ranks <= transport->size(), library.path,
                ": does not match the launcher, which started ", launcher.ranks, " ranks: it sees ",
                transport->size(), kMpiRemedy);
  OCTET_ASSIGN_OR_RETURN(job->threads, ThreadsOfRank(job->team));
  return job;
}

}  // namespace

absl::StatusOr<MpiJob*> JoinMpiJob() {
  static const auto* const joined = new absl::StatusOr<MpiJob*>(Join());
  return *joined;
}

}  // namespace octet::internal
