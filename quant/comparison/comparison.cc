#include "quant/comparison/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "quant/samples/decoder.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastKeptColumns = 64;

bool IsNotFinite(float value) { return !std::isfinite(value); }

// A stride that divides no extent visits every channel and column.
int64_t StrideFor(int64_t size, int64_t most_values) {
  int64_t stride = std::max<int64_t>(CeilDiv(size, most_values), 1);
  while (size > 0 && std::gcd(stride, size) > 1) ++stride;
  return stride;
}

Comparison::Excerpt ExcerptOf(const Tensor& output, int row_axis, int64_t most_values) {
  const Tensor floats = Cast(output, DType::kFloat32);
  const float* values = floats.data<float>();
  const Shape& shape = output.shape();
  Comparison::Excerpt excerpt{.size = output.size()};
  if (row_axis < 0 || row_axis >= output.rank()) {
    const int64_t stride = StrideFor(excerpt.size, most_values);
    excerpt.values.reserve(CeilDiv(excerpt.size, stride));
    for (int64_t i = 0; i < excerpt.size; i += stride) excerpt.values.push_back(values[i]);
    return excerpt;
  }
  excerpt.row_axis = row_axis;
  excerpt.lists = row_axis > 0 ? shape[0] : 1;
  excerpt.rows = shape[row_axis];
  const int64_t inner = Product(shape, row_axis + 1);
  const int64_t columns = (row_axis > 1 ? Product(shape, 1, row_axis) : 1) * inner;
  // The same for any number of rows.
  const int64_t stride = StrideFor(columns, std::max(most_values / 128, kLeastKeptColumns));
  excerpt.columns = CeilDiv(columns, stride);
  for (int64_t list = 0; list < excerpt.lists; ++list) {
    const float* first = values + list * excerpt.rows * columns;
    for (int64_t row = 0; row < excerpt.rows; ++row) {
      for (int64_t c = 0; c < columns; c += stride)
        excerpt.values.push_back(first[(c / inner * excerpt.rows + row) * inner + c % inner]);
    }
  }
  return excerpt;
}

bool StartsWithBatch(const Tensor& output, const Batch& call) {
  const bool has_rows = !call.inputs.empty() && call.inputs[0].rank() > 0;
  return output.rank() > 1 && (output.shape()[0] == call.samples + call.padding ||
                               (has_rows && output.shape()[0] == call.inputs[0].shape()[0]));
}

std::span<const float> ListOf(const Comparison::Excerpt& excerpt, int64_t list) {
  const int64_t size = excerpt.rows * excerpt.columns;
  return std::span(excerpt.values).subspan(list * size, size);
}

}  // namespace

Comparison::Comparison(const Graph& reference)
    : lengths_vary_(!LayersThatDecideLengths(reference).empty()) {
  const std::vector<Selection> selections = SelectionsOf(reference);
  for (size_t i = 0; i < selections.size(); ++i) {
    const Port& port = reference.outputs[i];
    outputs_.push_back(
        {port.name, IsFloat(port.dtype), selections[i], IsCacheOutput(reference, port)});
  }
}

Comparison::Reference Comparison::Keep(std::span<const Tensor> outputs, const Batch& call,
                                       int64_t most_values) const {
  // Suppression gives boxes as [batch, rows, 4], or as [rows, 4].
  bool all_have_batch = true;
  bool has_boxes_in_batch = false;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs_[i].selection.open_ended || !outputs_[i].is_float) continue;
    all_have_batch &= StartsWithBatch(outputs[i], call);
    has_boxes_in_batch |= outputs[i].rank() == 3;
  }
  Reference reference{.most_values = most_values};
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Selection& selection = outputs_[i].selection;
    const bool has_batch = StartsWithBatch(outputs[i], call);
    int axis = has_batch && all_have_batch && has_boxes_in_batch ? 1 : 0;
    if (!selection.open_ended) {
      const Shape& shape = outputs[i].shape();
      axis = has_batch ? 1 : 0;
      while (axis < std::ssize(shape) && !selection.counts.contains(shape[axis])) ++axis;
    }
    const Tensor output = WithoutPadding(outputs[i], call);
    // A whole output, such as a language model's logits, may be too large to copy.
    reference.outputs.push_back(
        axis >= output.rank() && output.size() <= most_values
            ? Excerpt{.size = output.size(), .whole = Cast(output, DType::kFloat32)}
            : ExcerptOf(output, axis, most_values));
  }
  return reference;
}

void Comparison::Add(const Reference& reference, std::span<const Tensor> outputs,
                     const Batch& call) {
  ++calls_;
  std::vector<Excerpt> actual(outputs.size());
  // Outputs with equally many rows describe the same things.
  std::map<std::tuple<int64_t, int64_t, int64_t>, std::vector<size_t>> groups;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Excerpt& wanted = reference.outputs[i];
    const Tensor output = WithoutPadding(outputs[i], call);
    if (wanted.whole.defined() && output.dtype() == DType::kFloat32 &&
        output.size() == wanted.size && std::ranges::none_of(output.values<float>(), IsNotFinite)) {
      outputs_[i].fidelity.Add(wanted.kept(), output.values<float>());
      continue;
    }
    actual[i] = ExcerptOf(output, wanted.row_axis, reference.most_values);
    if (wanted.columns > 0 && wanted.columns == actual[i].columns &&
        wanted.lists == actual[i].lists) {
      groups[{wanted.lists, wanted.rows, actual[i].rows}].push_back(i);
    } else {
      AddValues(wanted, std::move(actual[i]), outputs_[i]);
    }
  }
  for (const auto& [extents, members] : groups) AddLists(members, reference.outputs, actual);
}

void Comparison::AddValues(const Excerpt& reference, Excerpt actual, Output& output) {
  const std::span<const float> wanted = reference.kept();
  if (reference.size != actual.size || wanted.size() != actual.values.size()) {
    ++output.resized_calls;
    output.most_resizing =
        std::max(output.most_resizing, static_cast<double>(std::abs(actual.size - reference.size)) /
                                           std::max<int64_t>(reference.size, 1));
    return output.fidelity.AddLost(reference.size > 0 ? wanted : actual.values, 1);
  }
  for (size_t i = 0; i < actual.values.size(); ++i) {
    if (std::isfinite(actual.values[i])) continue;
    output.has_nan |= std::isfinite(wanted[i]);
    actual.values[i] = 0;
  }
  output.fidelity.Add(wanted, actual.values);
}

void Comparison::AddLists(std::span<const size_t> members, std::span<const Excerpt> reference,
                          std::span<Excerpt> actual) {
  std::vector<Excerpt> wanted;
  for (const size_t i : members) {
    std::vector<float>& values = wanted.emplace_back(reference[i]).values;
    outputs_[i].is_set = true;
    outputs_[i].has_nan |= std::ranges::any_of(actual[i].values, IsNotFinite) &&
                           std::ranges::none_of(values, IsNotFinite);
    std::ranges::replace_if(values, IsNotFinite, 0);
    std::ranges::replace_if(actual[i].values, IsNotFinite, 0);
  }
  for (int64_t list = 0; list < wanted[0].lists; ++list) {
    std::vector<ListPart> parts;
    for (const size_t i : members) {
      parts.push_back({actual[i].columns, ListOf(wanted[parts.size()], list),
                       ListOf(actual[i], list), &outputs_[i].fidelity});
    }
    const RowCounts counts = CompareAsSets(parts, !outputs_[members[0]].selection.open_ended);
    for (const size_t i : members) {
      outputs_[i].rows.wanted += counts.wanted;
      outputs_[i].rows.found += counts.found;
    }
  }
}

void Comparison::Merge(const Comparison& other) {
  calls_ += other.calls_;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Output& ours = outputs_[i];
    const Output& theirs = other.outputs_[i];
    ours.fidelity.Merge(theirs.fidelity);
    ours.rows.wanted += theirs.rows.wanted;
    ours.rows.found += theirs.rows.found;
    ours.is_set |= theirs.is_set;
    ours.has_nan |= theirs.has_nan;
    ours.resized_calls += theirs.resized_calls;
    ours.most_resizing = std::max(ours.most_resizing, theirs.most_resizing);
  }
}

bool Comparison::HasFixedPlaces(size_t output) const {
  return !lengths_vary_ && !outputs_[output].selection.exists();
}

// Indices and flags say little about the error, so they count only if there is nothing else. A
// decoder's caches matter only through its logits.
bool Comparison::Decides(const Output& output) const {
  if (output.is_cache) return false;
  return output.is_float || std::ranges::none_of(outputs_, &Output::is_float);
}

std::vector<OutputError> Comparison::Errors() const {
  std::vector<OutputError> errors;
  if (calls_ == 0) return errors;
  for (const Output& output : outputs_) {
    errors.push_back({.name = output.name,
                      .sqnr_db = output.has_nan ? -INFINITY : output.fidelity.sqnr_db(),
                      .cosine = output.has_nan ? 0 : output.fidelity.cosine(),
                      .decides = Decides(output),
                      .resized_share = static_cast<double>(output.resized_calls) / calls_,
                      .most_resizing = output.most_resizing});
    if (output.is_set) {
      errors.back().found_share =
          output.rows.wanted > 0 ? static_cast<double>(output.rows.found) / output.rows.wanted : 1;
    }
  }
  return errors;
}

double Comparison::NoiseRatio() const {
  double sum = 0;
  int count = 0;
  for (const Output& output : outputs_) {
    if (!Decides(output)) continue;
    ++count;
    if (output.fidelity.signal() > 0) sum += output.fidelity.noise() / output.fidelity.signal();
  }
  return count > 0 ? sum / count : 0;
}

bool Comparison::lengths_differ() const {
  return std::ranges::any_of(outputs_,
                             [](const Output& output) { return output.resized_calls > 0; });
}

}  // namespace octet::internal
