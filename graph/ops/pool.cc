#include "graph/ops/pool.h"

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"

namespace octet::internal {
namespace {

absl::Status InferMaxPool(const Operator& op, Inputs inputs, Outputs outputs) {
  const Shape& x = inputs[0].shape();
  OCTET_ASSIGN_OR_RETURN(const Window window, ParsePoolWindow(op, x));
  const Shape shape = WithBatchAndChannels(x[0], x[1], window.output);
  return SetOutputs(outputs,
                    {Placeholder(inputs[0].dtype(), shape), Placeholder(DType::kInt64, shape)});
}

absl::Status InferFloatPool(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3));
  OCTET_REQUIRE(op.Int("p", 2) > 0, "p must be positive");
  return InferMaxPool(op, inputs, outputs);
}

absl::Status InferMaxUnpool(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 3));
  const Shape& x = inputs[0].shape();
  OCTET_REQUIRE(inputs[1].dtype() == DType::kInt64, "the indices must be int64");
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[1], x, "the indices"));
  OCTET_ASSIGN_OR_RETURN(const Window window,
                         ParseTransposedWindow(op, SpatialExtents(x), op.Ints("kernel_shape")));
  Shape shape = WithBatchAndChannels(x[0], x[1], window.output);
  if (inputs[2].defined()) {
    OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], {inputs[0].rank()}, "output_shape"));
    shape = ToInts(inputs[2]);
  }
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

}  // namespace

absl::StatusOr<Window> ParsePoolWindow(const Operator& op, const Shape& input) {
  OCTET_REQUIRE(input.size() >= 3, "input ", ToString(input), " has no spatial axis");
  const Shape spatial = SpatialExtents(input);
  return ParseWindow(op, spatial,
                     op.type.starts_with("Global") ? spatial : op.Ints("kernel_shape"));
}

Definitions PoolDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"AveragePool", 1, 1, 1, InferFloatPool,
       "auto_pad:string ceil_mode:int count_include_pad:int dilations:ints kernel_shape:ints! "
       "pads:ints strides:ints"},
      {"GlobalAveragePool", 1, 1, 1, InferFloatPool},
      {"GlobalLpPool", 1, 1, 1, InferFloatPool, "p:int"},
      {"GlobalMaxPool", 1, 1, 1, InferMaxPool},
      {"LpPool", 1, 1, 1, InferFloatPool,
       "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! p:int pads:ints "
       "strides:ints"},
      {"MaxPool", 1, 1, 2, InferMaxPool,
       "auto_pad:string ceil_mode:int dilations:ints kernel_shape:ints! pads:ints "
       "storage_order:int strides:ints"},
      {"MaxUnpool", 2, 3, 1, InferMaxUnpool, "kernel_shape:ints! pads:ints strides:ints", 0b100},
  };
  return kTable;
}

}  // namespace octet::internal
