#include "python/native/arrays.h"

#include <algorithm>
#include <bit>

namespace octet::python {
namespace {

// What the capsule of `__array_struct__` points to.
struct ArrayInterface {
  int two = 2;
  int rank = 0;
  char kind = 0;
  int item_size = 0;
  int flags = 0;
  const int64_t* shape = nullptr;
  const int64_t* strides = nullptr;
  void* data = nullptr;
  PyObject* description = nullptr;
};

constexpr int kRowMajor = 0x1;
constexpr int kAligned = 0x100;
constexpr int kNativeOrder = 0x200;
constexpr int kWritable = 0x400;
constexpr int kDense = kRowMajor | kAligned | kNativeOrder;

struct NumpyType {
  DType dtype;
  char kind;
  const char* name;
};

constexpr NumpyType kNumpyTypes[] = {
    {DType::kFloat32, 'f', "float32"},  {DType::kInt64, 'i', "int64"},
    {DType::kInt32, 'i', "int32"},      {DType::kInt16, 'i', "int16"},
    {DType::kInt8, 'i', "int8"},        {DType::kUint64, 'u', "uint64"},
    {DType::kUint32, 'u', "uint32"},    {DType::kUint16, 'u', "uint16"},
    {DType::kUint8, 'u', "uint8"},      {DType::kBool, 'b', "bool"},
    {DType::kFloat64, 'f', "float64"},  {DType::kFloat16, 'f', "float16"},
    {DType::kBFloat16, 'V', "bfloat16"}};  // That of the package ml_dtypes.

const NumpyType& NumpyTypeOf(DType dtype) {
  const auto* found = std::ranges::find(kNumpyTypes, dtype, &NumpyType::dtype);
  if (found == std::end(kNumpyTypes)) Raise({ErrorCode::kInternal, "a tensor has no type"});
  return *found;
}

DType TypeOf(const std::string& name, const Object& array, const ArrayInterface& interface) {
  const auto type_name = [&] {
    return Object::Take(PyObject_Str(array.Attribute("dtype").get())).AsString();
  };
  for (const NumpyType& type : kNumpyTypes) {
    if (type.kind == interface.kind && SizeOf(type.dtype) == interface.item_size &&
        (type.kind != 'V' || type_name() == type.name)) {
      return type.dtype;
    }
  }
  Raise({ErrorCode::kInvalidInput, "'" + name + "' has the type " + type_name() +
                                       "; give an array of floats, integers or booleans"});
}

const ArrayInterface& InterfaceIn(const Object& capsule) {
  const void* interface = PyCapsule_GetPointer(capsule.get(), nullptr);
  if (interface == nullptr) throw PythonError();
  return *static_cast<const ArrayInterface*>(interface);
}

Shape ShapeOf(const ArrayInterface& interface) {
  return {interface.shape, interface.shape + interface.rank};
}

// The base of an array that ToArray made.
struct Storage {
  PyObject head;
  struct Contents {
    Tensor tensor;
    ArrayInterface interface;
  }* contents;
};

// They live as long as the process.
PyObject* storage_type = nullptr;
PyObject* as_array = nullptr;

PyObject* GetInterface(PyObject* self, void*) {
  return PyCapsule_New(&reinterpret_cast<Storage*>(self)->contents->interface, nullptr, nullptr);
}

void FreeStorage(PyObject* self) {
  delete reinterpret_cast<Storage*>(self)->contents;
  PyObject_Free(self);
  Py_DECREF(storage_type);
}

Tensor Widened(const Tensor& halves) {
  Tensor floats = Tensor::Uninitialized(DType::kFloat32, halves.shape());
  std::ranges::transform(halves.values<uint16_t>(), floats.data<float>(),
                         [](uint32_t half) { return std::bit_cast<float>(half << 16); });
  return floats;
}

}  // namespace

TensorView ArrayViews::Read(const std::string& name, const Object& array) {
  // The capsule refers to its array.
  const ArrayInterface& interface =
      InterfaceIn(kept_.emplace_back(array.Attribute("__array_struct__")));
  const DType dtype = TypeOf(name, array, interface);
  if ((interface.flags & kDense) == kDense) return {dtype, interface.data, ShapeOf(interface)};
  const Object native_type = array.Attribute("dtype").Attribute("newbyteorder")({ToPython("=")});
  return Read(name, array.Attribute("astype")({native_type, ToPython("C")}));
}

std::vector<Input> ArrayViews::ReadAll(const Object& arrays) {
  std::vector<Input> inputs;
  PyObject* key = nullptr;
  PyObject* array = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(arrays.get(), &position, &key, &array) != 0;) {
    if (!PyUnicode_Check(key)) Raise(PyExc_TypeError, "the names of arrays must be strings");
    const std::string name = Object::Borrow(key).AsString();
    inputs.push_back({name, Read(name, Object::Borrow(array))});
  }
  return inputs;
}

Tensor ArrayViews::Write(const std::string& name, const Object& array) {
  const ArrayInterface& interface =
      InterfaceIn(kept_.emplace_back(array.Attribute("__array_struct__")));
  if ((interface.flags & (kDense | kWritable)) != (kDense | kWritable)) {
    Raise({ErrorCode::kInvalidInput,
           "the array for output '" + name +
               "' is read-only or not contiguous; give one that numpy.empty made"});
  }
  return {TypeOf(name, array, interface), ShapeOf(interface), interface.data};
}

Object ToArray(Tensor tensor) {
  auto contents = std::make_unique<Storage::Contents>(
      tensor.dtype() == DType::kBFloat16 ? Widened(tensor) : std::move(tensor));
  Tensor& kept = contents->tensor;
  contents->interface = {.rank = kept.rank(),
                         .kind = NumpyTypeOf(kept.dtype()).kind,
                         .item_size = static_cast<int>(SizeOf(kept.dtype())),
                         .flags = kDense | kWritable,
                         .shape = kept.shape().data(),
                         .data = kept.data()};
  const Object storage =
      Object::Take(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(storage_type), 0));
  reinterpret_cast<Storage*>(storage.get())->contents = contents.release();
  return Object::Borrow(as_array)({storage});
}

const char* NameOf(DType dtype) { return NumpyTypeOf(dtype).name; }

void InitializeArrays() {
  static PyGetSetDef attributes[] = {{"__array_struct__", GetInterface}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_getset, attributes}, {Py_tp_dealloc, reinterpret_cast<void*>(FreeStorage)}, {}};
  static PyType_Spec spec = {"octet._native.Storage", sizeof(Storage), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  storage_type = Object::Take(PyType_FromSpec(&spec)).release();
  as_array = Import("numpy", "asarray").release();
}

}  // namespace octet::python
