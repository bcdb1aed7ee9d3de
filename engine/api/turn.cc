#include "engine/api/turn.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "graph/base/cpu.h"

namespace octet::internal {
namespace {

thread_local int held_cpus = 0;  // A log callback may itself run a model, or fork.

struct Queue {
  int cpus = 0;  // The most that any caller could use.
  int busy_cpus = held_cpus;
  uint64_t arrivals = 0;
  uint64_t admitted = 0;
  std::mutex mutex;
  std::condition_variable changed;
};

Queue& GetQueue() {
  // Never destroyed: other threads may still run while the process exits.
  static Queue* const queue = [] {
    auto* made = new Queue;
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&GetQueue()); });
    return made;
  }();
  return *queue;
}

}  // namespace

Turn::Turn(int threads) : held_(threads > 1 && held_cpus == 0) {
  if (!held_) return;
  Queue& queue = GetQueue();
  std::unique_lock lock(queue.mutex);
  const auto fits = [&] { return queue.busy_cpus == 0 || queue.busy_cpus + threads <= queue.cpus; };
  if (!fits()) queue.cpus = std::max(queue.cpus, AvailableCpus());
  const uint64_t ticket = queue.arrivals++;
  queue.changed.wait(lock, [&] { return ticket == queue.admitted && fits(); });
  ++queue.admitted;
  queue.busy_cpus += held_cpus = threads;
  queue.changed.notify_all();
}

Turn::~Turn() {
  if (!held_) return;
  Queue& queue = GetQueue();
  const std::lock_guard lock(queue.mutex);
  queue.busy_cpus -= std::exchange(held_cpus, 0);
  queue.changed.notify_all();
}

}  // namespace octet::internal
