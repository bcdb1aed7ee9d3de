// The functions of the module octet._native. python/octet/_native.pyi gives their Python types.
#ifndef OCTET_PYTHON_NATIVE_FUNCTIONS_H_
#define OCTET_PYTHON_NATIVE_FUNCTIONS_H_

#include <exception>
#include <new>
#include <utility>
#include <vector>

#include "python/native/object.h"

namespace octet::python {

std::vector<PyMethodDef> CommandFunctions();
std::vector<PyMethodDef> ModelFunctions();
std::vector<PyMethodDef> TrainerFunctions();

// If `body` throws, Python's error indicator is set.
template <typename Body>
bool SucceedsInPython(const Body& body) {
  try {
    body();
    return true;
  } catch (const PythonError&) {
    return false;
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& exception) {
    PyErr_SetString(PyExc_RuntimeError, exception.what());
  }
  return false;
}

// The Object that `body` returns, or null.
template <typename Body>
PyObject* ReturnToPython(const Body& body) {
  Object result;
  SucceedsInPython([&] { result = body(); });
  return result.release();
}

template <typename... Parameters>
Object CallWith(Object (*function)(Parameters...), PyObject* const* arguments, Py_ssize_t count) {
  if (count != sizeof...(Parameters)) Raise(PyExc_TypeError, "wrong number of arguments");
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return function(Object::Borrow(arguments[kIndex])...);
  }(std::index_sequence_for<Parameters...>());
}

// Describes a function that takes and returns Objects.
template <auto kFunction>
PyMethodDef Bind(const char* name) {
  const auto call = +[](PyObject*, PyObject* const* arguments, Py_ssize_t count) {
    return ReturnToPython([&] { return CallWith(kFunction, arguments, count); });
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(call)), METH_FASTCALL};
}

}  // namespace octet::python

#endif  // OCTET_PYTHON_NATIVE_FUNCTIONS_H_
