#include "toolkit/data/inputs.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"

namespace octet::internal {
namespace {

std::optional<Array> Take(std::vector<Array>& arrays, std::string_view name) {
  const auto found = std::ranges::find(arrays, name, &Array::name);
  if (found == arrays.end()) return std::nullopt;
  Array array = std::move(*found);
  arrays.erase(found);
  return array;
}

// As numpy.savez names them.
std::string PositionName(size_t position) { return absl::StrCat("arr_", position); }

bool AreByPosition(const std::vector<Array>& arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (std::ranges::find(arrays, PositionName(i), &Array::name) == arrays.end()) return false;
  }
  return true;
}

template <typename Named>
std::string QuotedNames(std::span<const Named> items) {
  constexpr size_t kMostShown = 12;
  if (items.empty()) return "none";
  const auto quote = [](std::string* text, const Named& item) {
    absl::StrAppend(text, "'", item.name, "'");
  };
  return absl::StrJoin(items.first(std::min(items.size(), kMostShown)), ", ", quote) +
         (items.size() > kMostShown ? "..." : "");
}

std::string_view ShapeRemedy(const Port& port, const Shape& shape) {
  if (shape.size() == 4) {
    if (Fits(port, Permute(shape, {0, 3, 1, 2}), 1)) {
      return "the data looks NHWC and the model NCHW: save it as x.transpose(0, 3, 1, 2)";
    }
    if (Fits(port, Permute(shape, {0, 2, 3, 1}), 1)) {
      return "the data looks NCHW and the model NHWC: save it as x.transpose(0, 2, 3, 1)";
    }
  }
  Shape batched = shape;
  batched.insert(batched.begin(), 1);
  if (Fits(port, batched, 1)) return "add a first axis that counts samples: x[None]";
  return "save the data in the model's shape";
}

bool HasNumber(const Tensor& tensor) {
  if (!IsFloat(tensor.dtype())) return true;
  const Tensor floats = Cast(tensor, DType::kFloat32);
  return floats.size() == 0 ||
         std::ranges::any_of(floats.values<float>(), [](float x) { return !std::isnan(x); });
}

}  // namespace

absl::StatusOr<MatchedArrays> MatchArrays(std::span<const Port> inputs, std::vector<Array> arrays) {
  const std::string available = QuotedNames<Array>(arrays);
  MatchedArrays matched;
  if (std::ranges::find(inputs, kLabelsName, &Port::name) == inputs.end()) {
    matched.labels = Take(arrays, kLabelsName);
    if (!matched.labels && arrays.size() == inputs.size() + 1 && AreByPosition(arrays))
      matched.labels = Take(arrays, PositionName(inputs.size()));
  }
  const bool one_each = arrays.size() == inputs.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    std::optional<Array> array = Take(arrays, inputs[i].name);
    if (!array && one_each) {
      array = inputs.size() == 1 ? arrays.front() : Take(arrays, PositionName(i));
    }
    OCTET_REQUIRE(array, "has no array for input '", inputs[i].name, "' (arrays: ", available,
                  "); save an .npz with one array under each input's name: ", QuotedNames(inputs));
    matched.inputs.push_back(*std::move(array));
  }
  return matched;
}

bool Fits(const Port& port, const Shape& shape, size_t skipped_axes) {
  if (!port.shape) return true;
  if (port.shape->size() != shape.size()) return false;
  for (size_t axis = skipped_axes; axis < shape.size(); ++axis) {
    const int64_t wanted = (*port.shape)[axis];
    if (wanted >= 0 && wanted != shape[axis]) return false;
  }
  return true;
}

int64_t FixedBatchSize(const Port& port) {
  return port.shape && !port.shape->empty() ? std::max<int64_t>(port.shape->front(), 0) : 0;
}

absl::StatusOr<int64_t> ChooseBatchSize(int64_t fixed, const BatchOptions& options) {
  OCTET_REQUIRE(options.batch >= 0 && options.samples >= 0,
                "the batch size and the number of samples cannot be negative");
  return fixed > 0 ? fixed : std::max<int64_t>(options.batch, 1);
}

absl::Status WrongShape(const Port& port, DType dtype, const Shape& shape) {
  return Invalid("the data has shape ", Name(dtype), ToString(shape), ", but input '", port.name,
                 "' takes ", Describe(port), "; ", ShapeRemedy(port, shape));
}

absl::StatusOr<Tensor> ConvertForInput(const Port& port, const Tensor& tensor) {
  if (tensor.dtype() == port.dtype) return tensor;
  Tensor converted = Cast(tensor, port.dtype);
  const Tensor before = Cast(tensor, DType::kFloat64);
  const Tensor after = Cast(converted, DType::kFloat64);
  const bool may_round = IsFloat(tensor.dtype()) && IsFloat(port.dtype);
  for (int64_t i = 0; i < before.size(); ++i) {
    const double x = before.data<double>()[i];
    const double y = after.data<double>()[i];
    OCTET_REQUIRE(may_round ? std::isfinite(x) == std::isfinite(y) : x == y, "the data has type ",
                  Name(tensor.dtype()), ", but input '", port.name, "' takes ", Name(port.dtype),
                  ", which cannot hold the value ", x, "; save the data as ", Name(port.dtype));
  }
  return converted;
}

absl::StatusOr<Batch> MakeCall(std::span<const Port> inputs, const MatchedArrays& arrays) {
  Batch batch;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Array& array = arrays.inputs[i];
    if (!Fits(inputs[i], array.shape)) return WrongShape(inputs[i], array.dtype, array.shape);
    OCTET_ASSIGN_OR_RETURN(const Tensor tensor, array.ReadAll());
    OCTET_ASSIGN_OR_RETURN(batch.inputs.emplace_back(), ConvertForInput(inputs[i], tensor));
  }
  if (arrays.labels) {
    OCTET_ASSIGN_OR_RETURN(batch.labels, arrays.labels->ReadAll());
    if (batch.labels.rank() == 0) batch.labels = batch.labels.Reshaped({1});
  }
  return batch;
}

absl::Status CheckHasNumbers(const Dataset& dataset, std::span<const Port> inputs,
                             std::string_view source) {
  OCTET_REQUIRE(dataset.batch_count() > 0, source, ": has no samples; give data that is not empty");
  std::vector<bool> seen(inputs.size());
  for (int64_t index = 0; index < dataset.batch_count(); ++index) {
    OCTET_ASSIGN_OR_RETURN(const Batch batch, dataset.Read(index));
    for (size_t i = 0; i < inputs.size(); ++i) seen[i] = seen[i] || HasNumber(batch.inputs[i]);
    if (std::ranges::count(seen, false) == 0) return absl::OkStatus();
  }
  const Port& port = inputs[std::find(seen.begin(), seen.end(), false) - seen.begin()];
  return Invalid(source, ": every value for input '", port.name,
                 "' is NaN; check the code that made the data");
}

}  // namespace octet::internal
