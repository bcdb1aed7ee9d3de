#include "python/native/object.h"

#include <unistd.h>

namespace octet::python {
namespace {

// Once the interpreter is shutting down, Python unwinds a daemon thread that asks for the GIL. That
// would run destructors without the GIL, and abort at Octet's boundary, so the thread sleeps.
template <typename Work>
auto SleepIfShuttingDown(const Work& work) {
  try {
    return work();
  } catch (...) {
    while (true) pause();
  }
}

Object Decode(std::string_view text, const char* on_error) {
  return Object::Take(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), on_error));
}

template <typename Number>
Number Checked(Number number) {
  if (number == -1 && PyErr_Occurred() != nullptr) throw PythonError();
  return number;
}

}  // namespace

Object Object::Take(PyObject* result) {
  if (result == nullptr) throw PythonError();
  Object object;
  object.object_ = result;
  return object;
}

Object Object::Attribute(const char* name) const {
  return Take(PyObject_GetAttrString(object_, name));
}

Object Object::operator()(std::initializer_list<Object> arguments) const {
  const Object tuple = TupleOf(arguments);
  return Take(SleepIfShuttingDown([&] { return PyObject_CallObject(object_, tuple.get()); }));
}

std::vector<Object> Object::Items() const {
  const Object tuple = Take(PySequence_Tuple(object_));
  std::vector<Object> items(PyTuple_Size(tuple.get()));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i)
    items[i] = Borrow(PyTuple_GetItem(tuple.get(), i));
  return items;
}

std::string Object::AsString() const {
  const Object bytes = PyUnicode_Check(object_)
                           ? Take(PyUnicode_AsEncodedString(object_, "utf-8", "surrogateescape"))
                           : *this;
  char* data = nullptr;
  Py_ssize_t size = 0;
  Checked(PyBytes_AsStringAndSize(bytes.get(), &data, &size));
  return {data, static_cast<size_t>(size)};
}

int64_t Object::AsInteger() const { return Checked(PyLong_AsLongLong(object_)); }
double Object::AsNumber() const { return Checked(PyFloat_AsDouble(object_)); }
bool Object::AsBool() const { return Checked(PyObject_IsTrue(object_)) != 0; }

Object Import(const char* module, const char* name) {
  return Object::Take(PyImport_ImportModule(module)).Attribute(name);
}

Object ToPython(std::string_view text) { return Decode(text, "surrogateescape"); }

void Raise(PyObject* type, std::string_view message) {
  PyErr_SetObject(type, Decode(message, "backslashreplace").get());
  throw PythonError();
}

void Raise(const Error& error) {
  const Object type = Import("octet.errors", "_type_of")({ToPython(static_cast<int>(error.code))});
  Raise(type.get(), error.message);
}

GilReleased::~GilReleased() {
  SleepIfShuttingDown([this] { PyEval_RestoreThread(thread_); });
}

GilHeld::GilHeld() : state_(SleepIfShuttingDown(PyGILState_Ensure)) {}

}  // namespace octet::python
