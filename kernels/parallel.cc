#include "kernels/parallel.h"

#include <pthread.h>
#include <xmmintrin.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "kernels/threads/crew.h"

namespace octet::internal {
namespace {

// The least work that is worth a thread of its own.
constexpr double kNanosecondsToHandOver = 1000;

// Round to nearest even, keep denormals, mask all exceptions.
constexpr unsigned kDefaultFloatControl = 0x1f80;

struct ThreadState {
  int threads = 1;
  int scopes = 0;
  bool sharing = false;  // Its crew is busy with a loop.
  Crew* crew = nullptr;  // From the first loop that wants one, until the outermost scope ends.
};
// With this model, dlopen reserves all of the library's thread-local variables. Otherwise glibc
// allocates them at each thread's first use, and ends the process if memory has run out.
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState current;

Crew& CurrentCrew() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    if (current.crew != nullptr) current.crew->ForgetWorkers();
  });
  if (current.crew == nullptr) current.crew = new Crew;
  return *current.crew;
}

}  // namespace

ThreadScope::ThreadScope(int threads)
    : outer_threads_(std::exchange(current.threads, threads)), host_float_control_(_mm_getcsr()) {
  ++current.scopes;
  _mm_setcsr(kDefaultFloatControl);
}

ThreadScope::~ThreadScope() {
  current.threads = outer_threads_;
  if (--current.scopes == 0) delete std::exchange(current.crew, nullptr);
  _mm_setcsr(host_float_control_);
}

int CurrentThreads() { return current.threads; }

void ParallelFor(int64_t count, double nanoseconds_each, LoopBody body) {
  if (count <= 0) return;
  const int threads = current.threads;
  const double nanoseconds = static_cast<double>(count) * nanoseconds_each;
  const int wanted =
      static_cast<int>(std::min(nanoseconds / kNanosecondsToHandOver,
                                static_cast<double>(std::min<int64_t>(threads, count))));
  if (wanted <= 1 || current.sharing || CurrentCrew().Gather(wanted, nanoseconds) == 1)
    return body(0, count, 0);
  current.threads = 1;
  current.sharing = true;
  const absl::Cleanup restore = [threads] {
    current.threads = threads;
    current.sharing = false;
  };
  current.crew->Run(count, nanoseconds, body);
}

}  // namespace octet::internal
