#include "toolkit/data/array_dataset.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace octet::internal {
namespace {

enum class Role { kRows, kStack, kShared };

// How the arrays are cut into calls.
struct Cut {
  std::vector<Role> roles;
  int64_t samples = 1;
  int64_t fixed_batch = 0;
};

bool NamesLaterAxisAsBatch(const Port& port) {
  const auto is_batch = [](const std::string& name) {
    return absl::AsciiStrToLower(name).starts_with("batch");
  };
  const auto found = std::ranges::find_if(port.dimension_names, is_batch);
  return found != port.dimension_names.end() && found != port.dimension_names.begin();
}

bool IsOneCall(std::span<const Port> inputs, std::span<const Array> arrays) {
  std::optional<int64_t> rows;
  bool common_axis = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!Fits(inputs[i], arrays[i].shape)) return false;
    if (arrays[i].shape.empty()) continue;
    if (!rows) rows = arrays[i].rows();
    common_axis &= arrays[i].rows() == *rows && !NamesLaterAxisAsBatch(inputs[i]);
  }
  return !rows || !common_axis;
}

absl::StatusOr<Role> RoleOf(const Port& port, const Array& array, int64_t most_rows) {
  const Shape& shape = array.shape;
  const bool is_fixed = FixedBatchSize(port) > 0 && array.rows() != most_rows;
  if (Fits(port, shape) && (shape.empty() || is_fixed)) return Role::kShared;
  if (Fits(port, shape, 1)) return Role::kRows;
  if (!shape.empty() && Fits(port, Shape(shape.begin() + 1, shape.end()))) return Role::kStack;
  return WrongShape(port, array.dtype, shape);
}

absl::StatusOr<Cut> PlanCut(std::span<const Port> inputs, std::span<const Array> arrays) {
  if (IsOneCall(inputs, arrays)) return Cut{std::vector(inputs.size(), Role::kShared), 1, 1};
  // The longest array that may have a sample axis sets the count.
  Cut cut{.samples = 0};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!Fits(inputs[i], arrays[i].shape)) cut.samples = std::max(cut.samples, arrays[i].rows());
  }
  for (const Array& array : arrays) {
    if (cut.samples == 0 && !array.shape.empty()) cut.samples = array.rows();
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    OCTET_ASSIGN_OR_RETURN(const Role role, RoleOf(inputs[i], arrays[i], cut.samples));
    cut.roles.push_back(role);
    if (role == Role::kShared) continue;
    OCTET_REQUIRE(arrays[i].rows() == cut.samples, "the array for input '", inputs[i].name,
                  "' has ", arrays[i].rows(), " samples, but another has ", cut.samples,
                  "; give every array the same first extent");
    const int64_t fixed = role == Role::kStack ? 1 : FixedBatchSize(inputs[i]);
    OCTET_REQUIRE(fixed == 0 || cut.fixed_batch == 0 || fixed == cut.fixed_batch,
                  "the model's inputs have no common batch size, so the arrays cannot be "
                  "regrouped; give a folder with one .npz for each call");
    cut.fixed_batch = std::max(cut.fixed_batch, fixed);
  }
  return cut;
}

class ArrayDataset final : public Dataset {
 public:
  ArrayDataset(std::span<const Port> all_inputs, std::vector<Port> inputs, MatchedArrays arrays,
               Cut cut, int64_t batch_size, std::string source)
      : all_inputs_(all_inputs.begin(), all_inputs.end()),
        inputs_(std::move(inputs)),
        arrays_(std::move(arrays)),
        cut_(std::move(cut)),
        batch_size_(batch_size),
        source_(std::move(source)) {}

  int64_t batch_count() const override { return (cut_.samples - 1) / batch_size_ + 1; }
  int64_t sample_count() const override { return cut_.samples; }
  absl::StatusOr<Batch> Read(int64_t index) const override {
    return WithContext(ReadBatch(index), source_);
  }

 private:
  absl::StatusOr<Batch> ReadBatch(int64_t index) const {
    OCTET_REQUIRE(index >= 0 && index < batch_count(), "has no batch ", index);
    Batch batch{.first_sample = index * batch_size_, .source = source_};
    batch.samples = std::min(batch_size_, cut_.samples - batch.first_sample);
    batch.padding = cut_.fixed_batch > 0 ? batch_size_ - batch.samples : 0;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      OCTET_ASSIGN_OR_RETURN(const Tensor tensor, ReadInput(i, batch));
      OCTET_ASSIGN_OR_RETURN(batch.inputs.emplace_back(), ConvertForInput(inputs_[i], tensor));
    }
    OCTET_RETURN_IF_ERROR(CompleteCall(all_inputs_, inputs_, batch));
    if (const auto& labels = arrays_.labels) {
      const bool one_call = std::ranges::count(cut_.roles, Role::kShared) == inputs_.size();
      OCTET_ASSIGN_OR_RETURN(
          batch.labels,
          one_call ? labels->ReadAll() : labels->read_rows(batch.first_sample, batch.samples));
      if (batch.labels.rank() == 0) batch.labels = batch.labels.Reshaped({1});
    }
    return batch;
  }

  absl::StatusOr<Tensor> ReadInput(size_t input, const Batch& batch) const {
    const Array& array = arrays_.inputs[input];
    if (cut_.roles[input] == Role::kShared) return array.ReadAll();
    OCTET_ASSIGN_OR_RETURN(const Tensor rows, array.read_rows(batch.first_sample, batch.samples));
    if (cut_.roles[input] == Role::kRows) return PadRows(rows, batch.samples + batch.padding);
    return rows.Reshaped(Shape(array.shape.begin() + 1, array.shape.end()));
  }

  std::vector<Port> all_inputs_;
  std::vector<Port> inputs_;  // Those that have arrays.
  MatchedArrays arrays_;
  Cut cut_;
  int64_t batch_size_;
  std::string source_;
};

absl::StatusOr<std::unique_ptr<Dataset>> Make(std::span<const Port> all_inputs,
                                              std::vector<Array> arrays,
                                              const BatchOptions& options,
                                              const std::string& source) {
  const std::vector<Port> inputs = InputsToMatch(all_inputs, arrays);
  OCTET_ASSIGN_OR_RETURN(MatchedArrays matched, MatchArrays(inputs, std::move(arrays)));
  OCTET_ASSIGN_OR_RETURN(Cut cut, PlanCut(inputs, matched.inputs));
  OCTET_REQUIRE(cut.samples > 0, "has no samples; give data that is not empty");
  if (std::ranges::count(cut.roles, Role::kShared) < inputs.size()) {
    OCTET_REQUIRE(!matched.labels || matched.labels->rows() == cut.samples, "has ", cut.samples,
                  " samples but ", matched.labels->rows(), " labels; give one label per sample");
    const auto is_hollow = [](const Array& array) { return Product(array.shape) == 0; };
    OCTET_REQUIRE(cut.samples == 1 || !std::ranges::all_of(matched.inputs, is_hollow),
                  "its samples have no values; give data that is not empty");
  }
  OCTET_ASSIGN_OR_RETURN(const int64_t batch_size, ChooseBatchSize(cut.fixed_batch, options));
  if (options.samples > 0) cut.samples = std::min(cut.samples, options.samples);
  return std::make_unique<ArrayDataset>(all_inputs, inputs, std::move(matched), std::move(cut),
                                        batch_size, source);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Dataset>> MakeArrayDataset(std::span<const Port> inputs,
                                                          std::vector<Array> arrays,
                                                          const BatchOptions& options,
                                                          const std::string& source) {
  return WithContext(Make(inputs, std::move(arrays), options, source), source);
}

absl::StatusOr<std::unique_ptr<Dataset>> MakeTensorDataset(std::span<const Port> inputs,
                                                           std::span<const Tensor> tensors,
                                                           const BatchOptions& options) {
  OCTET_REQUIRE(tensors.size() == inputs.size(), "the model has ", inputs.size(), " inputs, not ",
                tensors.size());
  std::vector<Array> arrays;
  arrays.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) arrays.push_back(ArrayOf(inputs[i].name, tensors[i]));
  return MakeArrayDataset(inputs, std::move(arrays), options);
}

}  // namespace octet::internal
