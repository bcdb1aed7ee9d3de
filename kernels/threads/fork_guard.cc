#include "kernels/threads/fork_guard.h"

#include <pthread.h>

namespace octet::internal {
namespace {

// It prefers the writer, so that busy threads cannot put a fork off for ever.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kOpenGate;
thread_local int depth = 0;

}  // namespace

ForkGuard::ForkGuard() {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                     [] { gate = kOpenGate; });
  if (depth++ == 0) pthread_rwlock_rdlock(&gate);
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace octet::internal
