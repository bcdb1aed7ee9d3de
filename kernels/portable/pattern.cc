#include <algorithm>
#include <cstring>

#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

absl::Status RunConstantOfShape(const Operator& op, Inputs, Outputs outputs) {
  FillWith(op.TensorValue("value"), outputs[0]);
  return absl::OkStatus();
}

absl::Status RunRange(const Operator&, Inputs inputs, Outputs outputs) {
  VisitComputeType(outputs[0].dtype(), [&]<typename T>(T) {
    const T start = *ToComputeType(inputs[0]).data<T>();
    const T delta = *ToComputeType(inputs[2]).data<T>();
    ComputeAs(DTypeOf<T>(), outputs[0], [&](Tensor& y) {
      int64_t i = 0;
      for (T& value : y.values<T>())
        value = AddValues{}(start, MultiplyValues{}(static_cast<T>(i++), delta));
    });
  });
  return absl::OkStatus();
}

absl::Status RunEyeLike(const Operator& op, Inputs, Outputs outputs) {
  Tensor& y = outputs[0];
  const int64_t rows = y.shape()[0];
  const int64_t columns = y.shape()[1];
  const int64_t diagonal = std::clamp(op.Int("k"), -rows, columns);
  const int64_t row = std::max<int64_t>(-diagonal, 0);
  const int64_t column = std::max<int64_t>(diagonal, 0);
  FillWith({}, y);
  CopyPlaced({std::min(rows - row, columns - column)}, Cast(MakeScalar(1), y.dtype()), {{0}}, y,
             {{columns + 1}, row * columns + column});
  return absl::OkStatus();
}

absl::Status RunTrilu(const Operator& op, Inputs inputs, Outputs outputs) {
  Tensor& y = outputs[0];
  if (y.size() == 0) return absl::OkStatus();
  const int64_t rows = y.shape()[y.rank() - 2];
  const int64_t columns = y.shape().back();
  const int64_t diagonal =
      inputs[1].defined() ? std::clamp(ToInts(inputs[1])[0], -rows, columns) : 0;
  const bool upper = op.Int("upper", 1) != 0;
  const size_t size = SizeOf(y.dtype());
  CopyAllBytes(inputs[0], y);
  for (int64_t row = 0; row < y.size() / columns; ++row) {
    const int64_t edge = std::clamp<int64_t>(row % rows + diagonal + (upper ? 0 : 1), 0, columns);
    std::memset(y.data<char>() + (row * columns + (upper ? 0 : edge)) * size, 0,
                (upper ? edge : columns - edge) * size);
  }
  return absl::OkStatus();
}

// An index outside [-depth, depth) leaves its line all off.
absl::Status RunOneHot(const Operator& op, Inputs inputs, Outputs outputs) {
  Tensor& y = outputs[0];
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -1), y.rank()));
  const AxisSplit split(y.shape(), axis);
  const std::vector<int64_t> indices = ToInts(inputs[0]);
  const size_t size = SizeOf(y.dtype());
  FillWith(inputs[2], y);
  for (int64_t line = 0; line < split.lines(); ++line) {
    const int64_t index = indices[line] < 0 ? indices[line] + split.extent : indices[line];
    if (index < 0 || index >= split.extent) continue;
    std::memcpy(y.data<char>() + (split.LineStart(line) + index * split.inner) * size,
                inputs[2].data<char>() + size, size);
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries PatternKernels() {
  static constexpr PortableEntry kTable[] = {
      {"ConstantOfShape", RunConstantOfShape},
      {"EyeLike", RunEyeLike},
      {"OneHot", RunOneHot},
      {"Range", RunRange},
      {"Trilu", RunTrilu},
  };
  return kTable;
}

}  // namespace octet::internal
