// Operators that read or write at indices. The kernels check the indices' values.
#include <algorithm>

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

// Appends extents [first, last) of `from`.
void Append(Shape& shape, const Shape& from, size_t first = 0, size_t last = SIZE_MAX) {
  for (size_t i = first; i < std::min(last, from.size()); ++i) shape.push_back(from[i]);
}

absl::Status InferGather(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& data = inputs[0];
  OCTET_RETURN_IF_ERROR(CheckIndexType(inputs[1]));
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), data.rank()));
  Shape shape;
  Append(shape, data.shape(), 0, axis);
  Append(shape, inputs[1].shape());
  Append(shape, data.shape(), axis + 1);
  outputs[0] = Placeholder(data.dtype(), std::move(shape));
  return absl::OkStatus();
}

absl::Status InferGatherElements(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& data = inputs[0];
  const Tensor& indices = inputs[1];
  OCTET_RETURN_IF_ERROR(CheckIndexType(indices));
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), data.rank()));
  bool fits = indices.rank() == data.rank();
  for (int i = 0; fits && i < data.rank(); ++i)
    fits = i == axis || indices.shape()[i] <= data.shape()[i];
  OCTET_REQUIRE(fits, "indices ", Describe(indices), " do not fit data ", Describe(data));
  outputs[0] = Placeholder(data.dtype(), indices.shape());
  return absl::OkStatus();
}

absl::Status InferGatherND(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& data = inputs[0];
  const Tensor& indices = inputs[1];
  OCTET_RETURN_IF_ERROR(CheckIndexType(indices));
  const int64_t batch = op.Int("batch_dims");
  OCTET_REQUIRE(
      batch >= 0 && batch < indices.rank() && indices.shape().back() <= data.rank() - batch &&
          std::equal(data.shape().begin(), data.shape().begin() + batch, indices.shape().begin()),
      "indices ", Describe(indices), " do not fit data ", Describe(data), " with ", batch,
      " batch axes");
  Shape shape;
  Append(shape, indices.shape(), 0, indices.rank() - 1);
  Append(shape, data.shape(), batch + indices.shape().back());
  outputs[0] = Placeholder(data.dtype(), std::move(shape));
  return absl::OkStatus();
}

// A scatter writes what the matching gather would read.
template <ShapeRule kGather>
absl::Status InferScatter(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(
      ParseChoice(op, "reduction", {"none", "add", "mul", "max", "min", "mean"}).status());
  OCTET_RETURN_IF_ERROR(CheckTypesMatch(inputs[0], inputs[2]));
  OCTET_RETURN_IF_ERROR(kGather(op, inputs, outputs));
  OCTET_REQUIRE(inputs[2].shape() == outputs[0].shape(), "updates must have shape ",
                ToString(outputs[0].shape()), ", not ", ToString(inputs[2].shape()));
  if (op.String("reduction") == "mean") return Unsupported("reduction \"mean\" is not supported");
  outputs[0] = Placeholder(inputs[0].dtype(), inputs[0].shape());
  return absl::OkStatus();
}

absl::Status InferTensorScatter(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& cache = inputs[0];
  const Tensor& update = inputs[1];
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "mode", {"linear", "circular"}).status());
  OCTET_RETURN_IF_ERROR(CheckTypesMatch(cache, update));
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -2), cache.rank()));
  OCTET_REQUIRE(axis > 0, "axis 0 is the batch, not the sequence");
  Shape shape = cache.shape();
  if (update.rank() == cache.rank()) shape[axis] = std::min(shape[axis], update.shape()[axis]);
  OCTET_REQUIRE(update.shape() == shape, "the update ", Describe(update),
                " does not fit the cache ", Describe(cache));
  if (inputs[2].defined()) {
    OCTET_RETURN_IF_ERROR(CheckIndexType(inputs[2], "write_indices"));
    OCTET_REQUIRE(inputs[2].size() == shape[0], "write_indices must have one value per sample");
  }
  outputs[0] = Placeholder(cache.dtype(), cache.shape());
  return absl::OkStatus();
}

absl::Status InferReverseSequence(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  const int64_t batch = op.Int("batch_axis", 1);
  OCTET_REQUIRE(x.rank() >= 2, "the input must have two axes or more, not ", Describe(x));
  OCTET_REQUIRE((batch == 0 || batch == 1) && op.Int("time_axis") == 1 - batch,
                "of batch_axis and time_axis, one must be 0 and the other 1");
  OCTET_RETURN_IF_ERROR(CheckIndexType(inputs[1], "sequence_lens"));
  OCTET_REQUIRE(inputs[1].size() == x.shape()[batch],
                "sequence_lens must have one value per sample");
  outputs[0] = Placeholder(x.dtype(), x.shape());
  return absl::OkStatus();
}

}  // namespace

Definitions GatherDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"Gather", 2, 2, 1, InferGather, "axis:int"},
      {"GatherElements", 2, 2, 1, InferGatherElements, "axis:int"},
      {"GatherND", 2, 2, 1, InferGatherND, "batch_dims:int"},
      {"ReverseSequence", 2, 2, 1, InferReverseSequence, "batch_axis:int time_axis:int"},
      {"ScatterElements", 3, 3, 1, InferScatter<InferGatherElements>, "axis:int reduction:string"},
      {"ScatterND", 3, 3, 1, InferScatter<InferGatherND>, "reduction:string"},
      {"TensorScatter", 2, 3, 1, InferTensorScatter, "axis:int mode:string"},
  };
  return kTable;
}

}  // namespace octet::internal
