// Python's objects, exceptions and lock, on the stable ABI of Python 3.10.
#ifndef OCTET_PYTHON_NATIVE_OBJECT_H_
#define OCTET_PYTHON_NATIVE_OBJECT_H_

#define Py_LIMITED_API 0x030A0000  // NOLINT(readability-identifier-naming)
#include <Python.h>

#include <concepts>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "octet/result.h"

namespace octet::python {

// Thrown once Python's error indicator is set. It is caught where a call returns to Python.
struct PythonError {};

// Owns a reference. It must be copied and destroyed with the GIL held.
class Object {
 public:
  Object() = default;
  Object(const Object& other) : object_(Py_XNewRef(other.object_)) {}
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() { Py_XDECREF(object_); }

  // Takes what a function of Python's API returned, and throws if that failed.
  static Object Take(PyObject* result);
  static Object Borrow(PyObject* object) { return Take(Py_NewRef(object)); }
  static Object None() { return Borrow(Py_None); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  bool is_none() const { return object_ == Py_None; }

  Object Attribute(const char* name) const;
  Object operator()(std::initializer_list<Object> arguments) const;
  // What iterating over it gives.
  std::vector<Object> Items() const;

  // Of a str or bytes. Text that is not UTF-8 goes both ways as surrogates, as file names do.
  std::string AsString() const;
  int64_t AsInteger() const;
  double AsNumber() const;
  bool AsBool() const;

 private:
  PyObject* object_ = nullptr;
};

Object Import(const char* module, const char* name);

inline Object ToPython(Object object) { return object; }
Object ToPython(std::string_view text);
inline Object ToPython(std::integral auto number) {
  return Object::Take(PyLong_FromLongLong(number));
}
inline Object ToPython(std::floating_point auto number) {
  return Object::Take(PyFloat_FromDouble(number));
}

// A tuple of `convert` applied to each item.
template <typename Items, typename Convert>
Object TupleOf(const Items& items, const Convert& convert) {
  Object tuple = Object::Take(PyTuple_New(std::ssize(items)));
  Py_ssize_t index = 0;
  for (const auto& item : items) PyTuple_SetItem(tuple.get(), index++, convert(item).release());
  return tuple;
}
template <typename Items>
Object TupleOf(const Items& items) {
  return TupleOf(items, [](const auto& item) { return ToPython(item); });
}
template <typename... Values>
Object MakeTuple(const Values&... values) {
  return TupleOf(std::initializer_list<Object>{ToPython(values)...});
}

[[noreturn]] void Raise(PyObject* type, std::string_view message);
// As the exception of octet.errors that stands for its code.
[[noreturn]] void Raise(const Error& error);

template <typename T>
T ValueOrRaise(Result<T> result) {
  if (!result) Raise(result.error());
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// A capsule that owns a C++ value.
template <typename T>
Object MakeHandle(std::unique_ptr<T> value) {
  Object capsule = Object::Take(PyCapsule_New(value.get(), typeid(T).name(), [](PyObject* self) {
    delete static_cast<T*>(PyCapsule_GetPointer(self, typeid(T).name()));
  }));
  std::ignore = value.release();
  return capsule;
}

template <typename T>
T& ValueOf(const Object& handle) {
  void* value = PyCapsule_GetPointer(handle.get(), typeid(T).name());
  if (value == nullptr) throw PythonError();
  return *static_cast<T*>(value);
}

// Lets other Python threads run for as long as it lives.
class GilReleased {
 public:
  GilReleased() : thread_(PyEval_SaveThread()) {}
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased();

 private:
  PyThreadState* thread_;
};

// Lets any thread call Python for as long as it lives.
class GilHeld {
 public:
  GilHeld();
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

template <typename Work>
auto WithoutGil(const Work& work) {
  const GilReleased released;
  return work();
}

}  // namespace octet::python

#endif  // OCTET_PYTHON_NATIVE_OBJECT_H_
