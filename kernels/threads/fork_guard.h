// Keeps a forked child from inheriting a lock that one of its parent's other threads held.
#ifndef OCTET_KERNELS_THREADS_FORK_GUARD_H_
#define OCTET_KERNELS_THREADS_FORK_GUARD_H_

namespace octet::internal {

// fork() waits until no thread has one. Guards nest and do not exclude each other. Take one before
// any lock that a run needs, and call no code of the host's under it.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_THREADS_FORK_GUARD_H_
