// Calling Python from inside Octet.
#ifndef OCTET_PYTHON_NATIVE_CALLBACKS_H_
#define OCTET_PYTHON_NATIVE_CALLBACKS_H_

#include <chrono>
#include <string>

#include "octet/data.h"
#include "python/native/functions.h"

namespace octet::python {

// The callbacks of one job. An exception crosses Octet as an error, and is raised again afterwards.
// It is made and destroyed with the GIL held.
class Callbacks {
 public:
  // Runs `body` with the GIL, on any thread. Once one has raised, no other runs.
  template <typename Body>
  Result<void> Call(const Body& body) {
    const GilHeld held;
    if (type_.get() == nullptr && !SucceedsInPython(body)) KeepException();
    if (type_.get() == nullptr) return {};
    const bool interrupted = PyErr_GivenExceptionMatches(type_.get(), PyExc_KeyboardInterrupt) != 0;
    return Error{interrupted ? ErrorCode::kCancelled : ErrorCode::kInternal, "a callback raised"};
  }

  // Lets Python handle its signals, and calls `show` with the stage, what is done and the total.
  // Both happen when a stage begins or ends, and otherwise a few times a second.
  ProgressCallback Progress(const Object& show);

  void RaiseIfAnyRaised();

 private:
  void KeepException();

  Object type_;
  Object value_;
  Object traceback_;
  std::string stage_;
  std::chrono::steady_clock::time_point next_report_;
};

}  // namespace octet::python

#endif  // OCTET_PYTHON_NATIVE_CALLBACKS_H_
