#include "kernels/parallel.h"
#include "kernels/portable/families.h"

namespace octet::internal {
namespace {

// Elements [begin, end) of a tensor's storage, read as `dtype`.
Tensor Part(Tensor tensor, DType dtype, int64_t begin, int64_t end) {
  return {dtype, {end - begin}, tensor.data<char>() + begin * SizeOf(dtype)};
}

absl::Status CastFrom(DType dtype, const Tensor& x, Tensor& y) {
  ParallelFor(y.size(), 0.5, [&](int64_t begin, int64_t end, int) {
    Tensor target = Part(y, y.dtype(), begin, end);
    CastInto(Part(x, dtype, begin, end), target);
  });
  return absl::OkStatus();
}

absl::Status RunCast(const Operator&, Inputs inputs, Outputs outputs) {
  return CastFrom(inputs[0].dtype(), inputs[0], outputs[0]);
}

absl::Status RunBitCast(const Operator&, Inputs inputs, Outputs outputs) {
  // A bool holds 0 or 1 only, so any other byte becomes 1.
  const DType dtype = outputs[0].dtype();
  return CastFrom(dtype == DType::kBool ? DType::kUint8 : dtype, inputs[0], outputs[0]);
}

}  // namespace

PortableEntries CastKernels() {
  static constexpr PortableEntry kTable[] = {
      {"BitCast", RunBitCast},
      {"Cast", RunCast},
      {"CastLike", RunCast},
  };
  return kTable;
}

}  // namespace octet::internal
