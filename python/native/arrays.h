// NumPy's arrays as tensors and back, through its array interface, which needs none of its headers.
#ifndef OCTET_PYTHON_NATIVE_ARRAYS_H_
#define OCTET_PYTHON_NATIVE_ARRAYS_H_

#include <string>
#include <vector>

#include "octet/model.h"
#include "python/native/object.h"

namespace octet::python {

// Keeps the arrays that it has given views of. `name` is for messages.
class ArrayViews {
 public:
  // In place if the array is row-major, aligned and in the CPU's byte order; otherwise of a copy.
  TensorView Read(const std::string& name, const Object& array);
  // Of a dict of arrays.
  std::vector<Input> ReadAll(const Object& arrays);
  // Always in place.
  Tensor Write(const std::string& name, const Object& array);

 private:
  std::vector<Object> kept_;
};

// An array that shares the tensor's storage. NumPy lacks bfloat16, which is copied to float32.
Object ToArray(Tensor tensor);

// NumPy's name, such as "float32".
const char* NameOf(DType dtype);

// To be called once, before ToArray.
void InitializeArrays();

}  // namespace octet::python

#endif  // OCTET_PYTHON_NATIVE_ARRAYS_H_
