// The module octet._native.
#include "octet/octet.h"
#include "python/native/arrays.h"
#include "python/native/functions.h"

namespace octet::python {
namespace {

Object Version() { return ToPython(octet_version()); }

std::vector<PyMethodDef> AllFunctions() {
  std::vector<PyMethodDef> all = {Bind<Version>("version")};
  for (const auto& part : {CommandFunctions(), ModelFunctions(), TrainerFunctions()})
    all.insert(all.end(), part.begin(), part.end());
  all.emplace_back();
  return all;
}

Object MakeModule() {
  static auto* const functions = new std::vector(AllFunctions());
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "octet._native", nullptr, -1,
                                   functions->data()};
  InitializeArrays();
  return Object::Take(PyModule_Create(&definition));
}

}  // namespace
}  // namespace octet::python

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): Python's name for
// it.
PyMODINIT_FUNC PyInit__native() { return octet::python::ReturnToPython(octet::python::MakeModule); }
