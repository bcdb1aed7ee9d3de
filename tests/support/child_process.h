// Running part of a test in a forked child.
#ifndef OCTET_TESTS_SUPPORT_CHILD_PROCESS_H_
#define OCTET_TESTS_SUPPORT_CHILD_PROCESS_H_

#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <iterator>

namespace octet::internal {

// What `body` returns in the child, or 128 plus the signal that ended it. A hang ends in SIGALRM.
template <typename Body>
int InChild(const Body& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body());
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

inline int64_t ThreadCount() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_CHILD_PROCESS_H_
