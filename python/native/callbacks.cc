#include "python/native/callbacks.h"

namespace octet::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kReportInterval(100);

}  // namespace

ProgressCallback Callbacks::Progress(const Object& show) {
  return [this, &show](std::string_view stage, int64_t done, int64_t total) {
    if (stage == stage_ && done < total && std::chrono::steady_clock::now() < next_report_)
      return true;
    const Result<void> result = Call([&] {
      if (PyErr_CheckSignals() != 0) throw PythonError();
      show({ToPython(stage), ToPython(done), ToPython(total)});
    });
    if (!result) {
      next_report_ = {};
      return false;
    }
    stage_ = stage;
    next_report_ = std::chrono::steady_clock::now() + kReportInterval;
    return true;
  };
}

void Callbacks::KeepException() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  type_ = Object::Take(type);
  if (value != nullptr) value_ = Object::Take(value);
  if (traceback != nullptr) traceback_ = Object::Take(traceback);
}

void Callbacks::RaiseIfAnyRaised() {
  if (type_.get() == nullptr) return;
  PyErr_Restore(type_.release(), value_.release(), traceback_.release());
  throw PythonError();
}

}  // namespace octet::python
