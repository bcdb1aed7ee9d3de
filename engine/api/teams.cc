#include "engine/api/teams.h"

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "graph/base/cpu.h"

namespace octet::internal {
namespace {

// A thread that runs one job at a time, and lives as long as the process.
class Leader {
 public:
  Leader() {
    std::thread([this] { Serve(); }).detach();
  }

  void Run(const absl::FunctionRef<void()>& job) {
    std::unique_lock lock(mutex_);
    job_ = &job;
    changed_.notify_all();
    changed_.wait(lock, [this] { return job_ == nullptr; });
  }

 private:
  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return job_ != nullptr; });
      (*job_)();
      job_ = nullptr;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  const absl::FunctionRef<void()>* job_ = nullptr;
};

struct Teams {
  const int cpus = AvailableCpus();
  std::mutex mutex;
  std::condition_variable changed;
  int busy_cpus = 0;
  uint64_t arrivals = 0;
  uint64_t admitted = 0;
  bool has_resident = false;
  std::vector<Leader*> idle_leaders;
  size_t leader_count = 0;
};

Teams& GetTeams() {
  static auto* const teams = new Teams;  // Never destroyed, like the leaders.
  return *teams;
}

// The right of one thread to lead its own team, which passes on when that thread ends.
struct Residence {
  ~Residence() {
    if (!held) return;
    const std::lock_guard lock(GetTeams().mutex);
    GetTeams().has_resident = false;
  }
  bool held = false;
};

}  // namespace

void RunOnTeam(int threads, absl::FunctionRef<void()> run) {
  thread_local Residence residence;
  thread_local bool running = false;  // A log callback may itself run a model.
  if (threads == 1 || running) return run();
  const auto job = [&] {
    running = true;
    run();
    running = false;
  };

  Teams& teams = GetTeams();
  std::unique_lock lock(teams.mutex);
  const uint64_t turn = teams.arrivals++;
  teams.changed.wait(lock, [&] {
    return turn == teams.admitted &&
           (teams.busy_cpus == 0 || teams.busy_cpus + threads <= teams.cpus);
  });
  ++teams.admitted;
  teams.busy_cpus += threads;
  teams.changed.notify_all();
  Leader* leader = nullptr;
  const absl::Cleanup leave = [&] {
    if (!lock.owns_lock()) lock.lock();
    if (leader != nullptr) teams.idle_leaders.push_back(leader);
    teams.busy_cpus -= threads;
    teams.changed.notify_all();
  };

  if (!teams.has_resident) residence.held = teams.has_resident = true;
  if (!residence.held) {
    if (teams.idle_leaders.empty()) {
      teams.idle_leaders.reserve(++teams.leader_count);
      teams.idle_leaders.push_back(new Leader);
    }
    leader = teams.idle_leaders.back();
    teams.idle_leaders.pop_back();
  }
  lock.unlock();
  leader == nullptr ? job() : leader->Run(job);
}

}  // namespace octet::internal
