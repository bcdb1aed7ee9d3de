#include "graph/ops/layer_checks.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_join.h"

namespace octet::internal {

absl::Status RequireFloats(Inputs inputs, int least_rank, std::initializer_list<int> same) {
  const Tensor& x = inputs[0];
  OCTET_REQUIRE(IsFloat(x.dtype()), "input 0 is ", Describe(x), " where a float type is needed");
  OCTET_REQUIRE(x.rank() >= least_rank, "input 0 is ", Describe(x), " where rank ", least_rank,
                " or more is needed");
  for (int i : same) {
    OCTET_REQUIRE(!inputs[i].defined() || inputs[i].dtype() == x.dtype(), "input ", i, " is ",
                  Describe(inputs[i]), " but input 0 is ", Describe(x));
  }
  return absl::OkStatus();
}

absl::Status RequireRank(const Tensor& tensor, int rank, std::string_view name) {
  OCTET_REQUIRE(tensor.defined() && tensor.rank() == rank, name, " is ", Describe(tensor),
                " where rank ", rank, " is needed");
  return absl::OkStatus();
}

absl::Status RequireShape(const Tensor& tensor, const Shape& shape, std::string_view name) {
  OCTET_REQUIRE(!tensor.defined() || tensor.shape() == shape, name, " is ", Describe(tensor),
                " where shape ", ToString(shape), " is needed");
  return absl::OkStatus();
}

absl::Status RequireBroadcastsTo(const Tensor& tensor, const Shape& shape, std::string_view name) {
  const absl::StatusOr<Shape> joint = Broadcast(tensor.shape(), shape);
  OCTET_REQUIRE(joint.ok() && *joint == shape, name, " is ", Describe(tensor),
                ", which does not broadcast to ", ToString(shape));
  return absl::OkStatus();
}

absl::StatusOr<int> ParseChoice(const Operator& op, std::string_view attribute,
                                std::initializer_list<std::string_view> choices) {
  const std::string value = op.String(attribute, *choices.begin());
  const auto* found = std::ranges::find(choices, value);
  OCTET_REQUIRE(found != choices.end(), "unknown ", attribute, " '", value, "'; the choices are ",
                absl::StrJoin(choices, ", "));
  return static_cast<int>(found - choices.begin());
}

Shape SpatialExtents(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

Shape WithBatchAndChannels(int64_t batch, int64_t channels, const Shape& spatial) {
  Shape shape = {batch, channels};
  shape.insert(shape.end(), spatial.begin(), spatial.end());
  return shape;
}

absl::Status SetOutputs(Outputs outputs, std::initializer_list<Tensor> placeholders) {
  OCTET_REQUIRE(outputs.size() <= placeholders.size(), outputs.size(),
                " outputs are named where the operator has ", placeholders.size());
  std::copy_n(placeholders.begin(), outputs.size(), outputs.begin());
  return absl::OkStatus();
}

}  // namespace octet::internal
