#include "engine/lowering/lowering.h"

#include <algorithm>

#include "engine/lowering/weights.h"

namespace octet::internal {
namespace {

// Bounds the recursion, and the work per input, of writing straight into Concats.
constexpr int kMaxNestedConcats = 8;
constexpr size_t kMaxConcatParts = 64;

bool ReadsPixels(const Node& node) {
  return node.Is("Conv") || node.Is("ConvTranspose") || node.Is("MaxPool") ||
         node.Is("AveragePool");
}

bool KeepsLayout(const Node& node) {
  for (const char* type :
       {"QuantizeLinear", "DequantizeLinear", "Concat", "Slice", "Split", "Pad", "Resize"}) {
    if (node.Is(type)) return true;
  }
  return (FindDefinition(node.op.type)->traits & OpDefinition::kElementwise) != 0;
}

}  // namespace

Lowering::Lowering(const SpecializedGraph& source, const std::set<std::string>& taps,
                   const KernelContext& context)
    : source_(source), taps_(taps), index_(source.graph), builder_(context) {
  for (const std::string& value : taps) index_.Pin(value);
  FindChannelsLastReaders();
}

void Lowering::FindChannelsLastReaders() {
  for (auto node = graph().nodes.rbegin(); node != graph().nodes.rend(); ++node) {
    if (ReadsPixels(*node)) wants_channels_last_.insert(node->input(0));
    const auto wanted = [this](const std::string& value) { return WantsChannelsLast(value); };
    if (!KeepsLayout(*node) || std::ranges::none_of(node->outputs, wanted)) continue;
    for (const std::string& input : node->inputs) {
      if (!input.empty() && Type(input).rank() == Type(node->output()).rank())
        wants_channels_last_.insert(input);
    }
  }
}

const Tensor& Lowering::Type(const std::string& value) const {
  static const Tensor omitted;
  return value.empty() ? omitted : source_.types.at(value);
}

std::vector<Tensor> Lowering::InputTypes(const Node& node) const {
  std::vector<Tensor> types;
  types.reserve(node.inputs.size());
  for (const std::string& input : node.inputs) types.push_back(Type(input));
  return types;
}

View Lowering::Get(const std::string& value) {
  if (value.empty()) return {};
  if (const auto found = views_.find(value); found != views_.end()) return found->second;
  // Constants enter the plan only when a step reads them.
  return views_[value] = builder_.AddConstant(DecodedConstant(*this, value));
}

View Lowering::Plain(const std::string& value) {
  View view = Get(value);
  if (!view.defined() || view.dtype() == Type(value).dtype()) return view;
  return Plain(value, view.format.Order());
}

View Lowering::Plain(const std::string& value, const Shape& order) {
  return builder_.Convert(Get(value), order, Type(value).dtype());
}

View Lowering::Allocate(const Destination& destination, const Shape& order) {
  Format format = Format::Dense(destination.dtype, ShapeOf(destination.value), order);
  format.quantization = destination.quantization;
  if (format.rank() > 2 && format.IsDense(ChannelsLastOrder(format.rank()))) {
    if (std::optional<View> part = PartOfConcat(destination))
      return part->WithQuantization(destination.quantization);
  }
  return builder_.Allocate(format);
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
  if (concat_depth_ >= kMaxNestedConcats || index_.IsPinned(destination.value)) return std::nullopt;
  if (Type(destination.value).dtype() == DType::kFloat32) {
    // Float readers are slower on part of a wider tensor than the copy that this would save.
    const Node* reader = index_.SoleConsumer(destination.value);
    return reader == nullptr ? std::nullopt : PartOfConcat(*reader, destination.value, destination);
  }
  for (const Node* dequantizer : index_.Consumers(destination.value)) {
    if (!dequantizer->Is("DequantizeLinear")) continue;
    const std::optional<Quantization> read = StoredQuantization(*dequantizer);
    if (!read) continue;
    for (const Node* reader : index_.Consumers(dequantizer->output())) {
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
  const Destination whole = DestinationOf(reader.output(), kPerTensor);
  if (whole.dtype != destination.dtype || whole.quantization != destination.quantization)
    return std::nullopt;
  int64_t start = 0;
  for (size_t i = 0; reader.inputs[i] != value; ++i) start += ShapeOf(reader.inputs[i])[1];
  return AllocateConcat(reader, ChannelsLastOrder(rank)).Sliced(1, start, ShapeOf(value)[1]);
}

void Lowering::Define(const std::string& value, const View& view) {
  if (value.empty()) return;
  const DType dtype = Type(value).dtype();
  const View& stored = views_[value] = IsByte(dtype) ? view.WithQuantization({}) : view;
  if (taps_.contains(value)) builder_.AddTap(value, stored, dtype);
}

void Lowering::Define(const Destination& destination, const View& view) {
  Claim(destination.nodes);
  Define(destination.value, view);
}

}  // namespace octet::internal
