// Ending a run from another thread, or by Ctrl-C.
#ifndef OCTET_PYTHON_NATIVE_INTERRUPT_H_
#define OCTET_PYTHON_NATIVE_INTERRUPT_H_

#include <atomic>

namespace octet::python {

// A request to end the runs that were given it. It is changed with the GIL held.
class CancelRequest {
 public:
  bool is_set() const { return flag_; }
  void Set(bool value);

 private:
  friend class InterruptibleRun;
  std::atomic<bool> flag_ = false;
};

// Python handles a signal only between its own instructions. So while the main thread is in a run,
// SIGINT also sets the run's flag. It is made and destroyed with the GIL held.
class InterruptibleRun {
 public:
  explicit InterruptibleRun(const CancelRequest* request);  // Which may be null.
  InterruptibleRun(const InterruptibleRun&) = delete;
  InterruptibleRun& operator=(const InterruptibleRun&) = delete;
  ~InterruptibleRun();

  // For RunOptions::cancel.
  const std::atomic<bool>* flag() const { return flag_; }

 private:
  const std::atomic<bool>* flag_;
};

}  // namespace octet::python

#endif  // OCTET_PYTHON_NATIVE_INTERRUPT_H_
