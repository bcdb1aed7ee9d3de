#include "python/native/interrupt.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

namespace octet::python {
namespace {

// Of the main thread's run.
std::atomic<bool> main_flag = false;
const CancelRequest* main_request = nullptr;
struct sigaction previous;

void OnInterrupt(int signal, siginfo_t* info, void* context) {
  // Python must know of the signal before the run ends.
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
  main_flag = true;
}

// Any thread that forks becomes the child's main one, so only a yes is kept.
bool IsMainThread() {
  thread_local bool is_main = false;
  is_main = is_main || syscall(SYS_gettid) == getpid();
  return is_main;
}

// Fails if nobody handles the signal.
bool ListenForInterrupt() {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return false;
  // The child of a fork during a run inherits the handler.
  if (action.sa_sigaction == OnInterrupt) return true;
  previous = action;
  action.sa_sigaction = OnInterrupt;
  action.sa_flags |= SA_SIGINFO;
  return sigaction(SIGINT, &action, nullptr) == 0;
}

}  // namespace

void CancelRequest::Set(bool value) {
  flag_ = value;
  if (value && this == main_request) main_flag = true;
}

InterruptibleRun::InterruptibleRun(const CancelRequest* request)
    : flag_(request != nullptr ? &request->flag_ : nullptr) {
  if (!IsMainThread()) return;
  main_flag = request != nullptr && request->is_set();
  if (!ListenForInterrupt()) return;
  main_request = request;
  flag_ = &main_flag;
}

InterruptibleRun::~InterruptibleRun() {
  if (flag_ != &main_flag) return;
  sigaction(SIGINT, &previous, nullptr);
  main_request = nullptr;
}

}  // namespace octet::python
