#include "engine/lowering/lowering.h"

#include <algorithm>

#include "engine/lowering/weights.h"

namespace octet::internal {
namespace {

// Bounds the recursion, and the work per input, of writing straight into Concats.
constexpr int kMaxNestedConcats = 8;
constexpr size_t kMaxConcatParts = 64;

}  // namespace

Lowering::Lowering(TypedStage stage, const Outline& outline, const KernelContext& context)
    : TypedStage(std::move(stage)),
      outline_(outline),
      builder_(context, graph().nodes.size()),
      views_(outline.plain_destinations.size()),
      claimed_(outline.is_decoder) {
  stored_.reserve(views_.size());
  Store(0, View());
}

const View& Lowering::Store(int number, View view) {
  if (views_[number] == nullptr && !released_.empty()) {
    views_[number] = released_.back();
    released_.pop_back();
  }
  if (views_[number] != nullptr) return *views_[number] = std::move(view);
  return *(views_[number] = &stored_.emplace_back(std::move(view)));
}

void Lowering::Release(const std::string& value) {
  View*& view = views_[NumberOf(value)];
  if (view == nullptr || index().SoleConsumer(value) == nullptr) return;
  *view = View();
  released_.push_back(std::exchange(view, nullptr));
}

const View& Lowering::Get(const std::string& value) {
  const int number = NumberOf(value);
  if (views_[number] != nullptr) return *views_[number];
  // Constants enter the plan only when a step reads them.
  return Store(number, builder_.AddConstant(DecodedConstant(*this, value)));
}

const Destination* Lowering::MatchQuantizer(const Node& first, const std::string& value,
                                            int axis) const {
  const QuantizerChain* quantizer = QuantizerAt(first);
  if (quantizer == nullptr || quantizer->source != value) return nullptr;
  const Quantization& quantization = quantizer->destination.quantization;
  return quantization.per_tensor() || axis == kAnyAxis || axis == quantization.axis
             ? &quantizer->destination
             : nullptr;
}

const Destination& Lowering::DestinationOf(const std::string& value, int axis) const {
  const Node* reader = index().SoleConsumer(value);
  const Destination* quantized = reader == nullptr ? nullptr : MatchQuantizer(*reader, value, axis);
  return quantized != nullptr ? *quantized : outline_.plain_destinations[NumberOf(value)];
}

View Lowering::Plain(const std::string& value) {
  const View& view = Get(value);
  if (!view.defined() || view.dtype() == Type(value).dtype()) return view;
  return Plain(value, view.format.Order());
}

View Lowering::Plain(const std::string& value, const Shape& order) {
  return builder_.Convert(Get(value), order, Type(value).dtype());
}

View Lowering::Allocate(const Destination& destination, const Shape& order) {
  Format format = Format::Dense(destination.dtype, ShapeOf(destination.value), order);
  format.quantization = destination.quantization;
  if (outline_.is_concatenated[NumberOf(destination.value)] && format.rank() > 2 &&
      format.PixelStride() == format.shape[1]) {
    if (std::optional<View> part = PartOfConcat(destination))
      return std::move(*part).WithQuantization(destination.quantization);
  }
  return builder_.Allocate(std::move(format));
}

View Lowering::AllocateConcat(const Node& concat, const Shape& order) {
  if (!concat_results_.contains(&concat)) {
    ++concat_depth_;
    View result = Allocate(DestinationOf(concat.output(), kPerTensor), order);
    --concat_depth_;
    concat_results_[&concat] = std::move(result);
  }
  return concat_results_[&concat];
}

std::optional<View> Lowering::PartOfConcat(const Destination& destination) {
  if (concat_depth_ >= kMaxNestedConcats || index().IsPinned(destination.value))
    return std::nullopt;
  if (Type(destination.value).dtype() == DType::kFloat32) {
    // Float readers are slower on part of a wider tensor than the copy that this would save.
    const Node* reader = index().SoleConsumer(destination.value);
    return reader == nullptr ? std::nullopt : PartOfConcat(*reader, destination.value, destination);
  }
  for (const Node* dequantizer : index().Consumers(destination.value)) {
    const Quantization* read = DequantizerAt(*dequantizer);
    if (read == nullptr) continue;
    for (const Node* reader : index().Consumers(dequantizer->output())) {
      if (!reader->Is("Concat")) continue;
      if (auto part = PartOfConcat(*reader, dequantizer->output(),
                                   {destination.value, destination.dtype, *read}))
        return part;
    }
  }
  return std::nullopt;
}

std::optional<View> Lowering::PartOfConcat(const Node& reader, const std::string& value,
                                           const Destination& destination) {
  const int rank = Type(value).rank();
  if (!reader.Is("Concat") || reader.inputs.size() > kMaxConcatParts ||
      (reader.op.Int("axis") + rank) % rank != 1)
    return std::nullopt;
  const Destination& whole = DestinationOf(reader.output(), kPerTensor);
  if (whole.dtype != destination.dtype || whole.quantization != destination.quantization)
    return std::nullopt;
  int64_t start = 0;
  for (size_t i = 0; reader.inputs[i] != value; ++i) start += ShapeOf(reader.inputs[i])[1];
  return AllocateConcat(reader, ChannelsLastOrder(rank)).Sliced(1, start, ShapeOf(value)[1]);
}

void Lowering::Define(const std::string& value, View view) {
  if (value.empty()) return;
  const int number = NumberOf(value);
  const DType dtype = Type(number).dtype();
  if (IsByte(dtype)) view.format.quantization = {};
  const View& stored = Store(number, std::move(view));
  if (stage().is_tapped[number]) builder_.AddTap(*stage().source_names[number], stored, dtype);
}

void Lowering::Define(const Destination& destination, View view) {
  Claim(destination.nodes);
  Define(destination.value, std::move(view));
}

}  // namespace octet::internal
