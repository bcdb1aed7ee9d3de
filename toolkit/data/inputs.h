// Fitting named arrays to a model's inputs.
#ifndef OCTET_TOOLKIT_DATA_INPUTS_H_
#define OCTET_TOOLKIT_DATA_INPUTS_H_

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/samples/array.h"
#include "quant/samples/dataset.h"

namespace octet::internal {

inline constexpr std::string_view kLabelsName = "labels";

struct MatchedArrays {
  std::vector<Array> inputs;  // In the model's order.
  std::optional<Array> labels;
};

// Matches by name. A lone array fits a lone input, and NumPy's arr_0, arr_1... match by position.
// Arrays that the model does not take are left out.
absl::StatusOr<MatchedArrays> MatchArrays(std::span<const Port> inputs, std::vector<Array> arrays);

// Whether the port takes this shape, not counting the first `skipped_axes` extents.
bool Fits(const Port& port, const Shape& shape, size_t skipped_axes = 0);

// The port's first extent if it is fixed, otherwise 0.
int64_t FixedBatchSize(const Port& port);

// The batch size for a model whose own is `fixed` (0 if it is free).
absl::StatusOr<int64_t> ChooseBatchSize(int64_t fixed, const BatchOptions& options);

// An error that names both shapes, and the likely remedy.
absl::Status WrongShape(const Port& port, DType dtype, const Shape& shape);

// Converts to the port's type. Floats may be rounded; any other change of a value is an error.
absl::StatusOr<Tensor> ConvertForInput(const Port& port, const Tensor& tensor);

// One call from arrays that are exactly as the model takes them.
absl::StatusOr<Batch> MakeCall(std::span<const Port> inputs, const MatchedArrays& arrays);

// Refuses data without samples, or in which one input is NaN throughout. It reads until each
// input has shown a number: as a rule, the first batch.
absl::Status CheckHasNumbers(const Dataset& dataset, std::span<const Port> inputs,
                             std::string_view source);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_INPUTS_H_
