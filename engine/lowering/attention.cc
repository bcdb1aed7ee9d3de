// Scaled dot-product attention, written out as exporters do:
//
//   MatMul(q [* s], k [* s]) -> [* or / s] -> [+ mask | Where] -> Softmax -> [NaN to 0] ->
//   MatMul(., v)
#include <algorithm>
#include <cmath>

#include "engine/lowering/transformer.h"
#include "engine/lowering/weights.h"
#include "kernels/transformer/word_attention.h"

namespace octet::internal {
namespace {

// A fill this low swallows any score that is added to it, so a Where is the same as adding it.
constexpr float kHighestSwallowingFill = -1e15F;

struct Attention {
  std::vector<const Node*> nodes;
  std::string query;
  std::string transposed_key;
  std::string value;
  std::string output;
  const Node* mask = nullptr;  // An Add or Where,
  std::string masked;          // and its input that holds the scores.
  float scale = 1;
  bool zero_masked_rows = false;
};

class AttentionMatcher {
 public:
  explicit AttentionMatcher(const Lowering& lowering)
      : lowering_(lowering), index_(lowering.index()) {}

  std::optional<Attention> Match(const Node& softmax) {
    const Tensor& scores = lowering_.Type(softmax.input(0));
    const int rank = scores.rank();
    if (scores.dtype() != DType::kFloat32 || scores.size() == 0 || rank < 2 || rank > 4 ||
        (softmax.op.Int("axis", -1) + rank) % rank != rank - 1)
      return std::nullopt;
    match_ = {.nodes = {&softmax}};
    const Node* first = MatchScores(softmax.input(0));
    const Node* second = first == nullptr ? nullptr : MatchWeightedSum(softmax.output());
    if (second == nullptr || lowering_.ShapeOf(first->output()) != scores.shape())
      return std::nullopt;
    match_.query = PeelScales(first->input(0));
    match_.transposed_key = PeelScales(first->input(1));
    match_.value = second->input(1);
    match_.output = second->output();
    const Shape& output = lowering_.ShapeOf(match_.output);
    if (output.size() != scores.shape().size() ||
        !std::equal(output.begin(), output.end() - 1, scores.shape().begin()))
      return std::nullopt;
    for (const std::string* operand : {&match_.query, &match_.transposed_key, &match_.value}) {
      if (lowering_.Type(*operand).rank() < 2 || lowering_.Type(*operand).size() == 0)
        return std::nullopt;
    }
    // A product with weights is a linear layer, which may run in int8.
    if (IsConstant(lowering_, match_.transposed_key) || IsConstant(lowering_, match_.value))
      return std::nullopt;
    match_.nodes.push_back(second);
    // PyTorch exports a Reshape here that changes nothing, and would hide the joining of the heads.
    const Node* reshape = index_.SoleConsumer(match_.output, "Reshape");
    if (reshape != nullptr && lowering_.ShapeOf(reshape->output()) == output) {
      match_.nodes.push_back(reshape);
      match_.output = reshape->output();
    }
    return match_;
  }

 private:
  // The producer of a value that has one reader, which reads it once.
  const Node* Private(const std::string& value) const {
    const Node* reader = index_.SoleConsumer(value);
    return reader != nullptr && std::ranges::count(reader->inputs, value) == 1
               ? index_.Producer(value)
               : nullptr;
  }

  std::optional<float> Scalar(const std::string& value) const {
    const Tensor& type = lowering_.Type(value);
    if (!HasData(type) || type.size() != 1) return std::nullopt;
    return ToFloats(type)[0];
  }

  // Takes multiplications and divisions by scalars off the end of a value.
  std::string PeelScales(std::string value) {
    for (const Node* node = Private(value); node != nullptr && (node->Is("Mul") || node->Is("Div"));
         node = Private(value)) {
      const int side = node->Is("Mul") && Scalar(node->input(0)) ? 0 : 1;
      const std::optional<float> factor = Scalar(node->input(side));
      if (!factor || !std::isnormal(*factor) ||
          lowering_.ShapeOf(node->input(1 - side)) != lowering_.ShapeOf(value))
        break;
      match_.scale *= node->Is("Mul") ? *factor : 1 / *factor;
      match_.nodes.push_back(node);
      value = node->input(1 - side);
    }
    return value;
  }

  const Node* MatchProduct(const std::string& value) {
    const Attention before = match_;
    const Node* product = Private(PeelScales(value));
    if (product != nullptr && product->Is("MatMul")) {
      match_.nodes.push_back(product);
      return product;
    }
    match_ = before;
    return nullptr;
  }

  const Node* MatchScores(const std::string& value) {
    const Node* node = Private(value);
    if (node == nullptr || !(node->Is("Add") || node->Is("Where"))) return MatchProduct(value);
    const size_t first = node->Is("Where") ? 1 : 0;
    for (size_t side : {0, 1}) {
      if (node->Is("Where") &&
          !(Scalar(node->input(2 - side)).value_or(0) <= kHighestSwallowingFill))
        continue;
      if (const Node* product = MatchProduct(node->input(first + side))) {
        match_.mask = node;
        match_.masked = node->input(first + side);
        match_.nodes.push_back(node);
        return product;
      }
    }
    return nullptr;
  }

  const Node* MatchWeightedSum(std::string weights) {
    const auto readers = index_.Consumers(weights);
    if (readers.size() == 2 && !index_.IsPinned(weights) && readers[0]->Is("IsNaN") &&
        readers[1]->Is("Where") && index_.SoleConsumer(readers[0]->output()) == readers[1] &&
        readers[1]->input(2) == weights && Scalar(readers[1]->input(1)) == 0.0F) {
      match_.zero_masked_rows = true;
      match_.nodes.insert(match_.nodes.end(), readers.begin(), readers.end());
      weights = readers[1]->output();
    }
    const Node* product = index_.SoleConsumer(weights, "MatMul");
    return product != nullptr && product->input(0) == weights && product->input(1) != weights
               ? product
               : nullptr;
  }

  const Lowering& lowering_;
  const StageIndex& index_;
  Attention match_;
};

// The mask as numbers to add to the scores.
View AdditiveMask(Lowering& lowering, const Attention& match) {
  const Node& node = *match.mask;
  if (node.Is("Add")) return lowering.Plain(node.input(node.input(0) == match.masked ? 1 : 0));
  View condition = lowering.Plain(node.input(0));
  for (int axis = 0; axis < condition.format.rank(); ++axis) {
    if (condition.format.strides[axis] == 0) condition = condition.Sliced(axis, 0, 1);
  }
  const auto branch = [&](const std::string& value) {
    return value == match.masked ? lowering.builder().AddConstant(MakeScalar(0.0F))
                                 : lowering.Get(value);
  };
  return lowering.builder().AddPortable(
      node.op, {condition, branch(node.input(1)), branch(node.input(2))})[0];
}

// [batch, heads, rows, columns] with contiguous rows.
View HeadMatrices(Lowering& lowering, View view, const Shape& output) {
  const int rank = view.format.rank();
  if (view.format.strides.back() != 1) view = lowering.builder().InOrder(view, RowMajorOrder(rank));
  view = view.BroadcastTo({output[0], output[1], view.shape()[rank - 2], view.shape()[rank - 1]});
  view.format.strides.back() = 1;
  return view;
}

// The quantizer that follows once the heads are side by side again, if there is one.
// It claims the two nodes that join them.
const Destination* TakeQuantizerOfJoinedHeads(Lowering& lowering, const Node& transpose) {
  const Node* reshape = lowering.index().SoleConsumer(transpose.output(), "Reshape");
  if (reshape == nullptr) return nullptr;
  const Shape& joined = lowering.ShapeOf(reshape->output());
  if (joined.empty() || joined.back() != Product(lowering.ShapeOf(transpose.output()), 2))
    return nullptr;
  const Destination& destination =
      lowering.DestinationOf(reshape->output(), static_cast<int>(joined.size()) - 1);
  if (destination.nodes.empty()) return nullptr;
  lowering.Claim({&transpose, reshape});
  return &destination;
}

void LowerAttention(Lowering& lowering, const Attention& match) {
  PlanBuilder& builder = lowering.builder();
  builder.SetLabel(match.nodes.front()->name, "Attention");
  Shape shape = lowering.ShapeOf(match.output);
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  const View transposed_key = lowering.Plain(match.transposed_key);
  Shape swap = RowMajorOrder(transposed_key.format.rank());
  std::iter_swap(swap.rbegin(), swap.rbegin() + 1);
  View query = HeadMatrices(lowering, lowering.Plain(match.query), shape);
  View key = HeadMatrices(lowering, transposed_key.Transposed(swap), shape);
  View value = HeadMatrices(lowering, lowering.Plain(match.value), shape);
  const Shape scores = {shape[0], shape[1], shape[2], key.shape()[2]};
  View mask = match.mask == nullptr ? View() : AdditiveMask(lowering, match).BroadcastTo(scores);

  const Shape heads_inside = {0, 2, 1, 3};
  const Node* transpose = lowering.index().SoleConsumer(match.output, "Transpose");
  const bool joins_heads = transpose != nullptr && transpose->op.Ints("perm") == heads_inside;
  const Destination* quantizer =
      joins_heads ? TakeQuantizerOfJoinedHeads(lowering, *transpose) : nullptr;
  const View output =
      builder.Allocate(Format::Dense(quantizer ? DType::kUint8 : DType::kFloat32, shape,
                                     joins_heads ? heads_inside : RowMajorOrder(4)));
  const Operands inputs = {query, key, value, mask};
  AttentionSpec spec{std::move(query.format),
                     std::move(key.format),
                     std::move(value.format),
                     std::move(mask.format),
                     output.format,
                     match.scale,
                     {},
                     match.zero_masked_rows};
  if (quantizer) spec.output_quantization = quantizer->quantization;
  AddAttentionStep(lowering, spec, inputs, output, match.output);
  for (const std::string* operand : {&match.query, &match.transposed_key, &match.value})
    lowering.Release(*operand);
  if (quantizer) {
    lowering.Define(*quantizer,
                    *output.Transposed(heads_inside).Reshaped(lowering.ShapeOf(quantizer->value)));
  } else {
    lowering.Define(match.output, *output.Reshaped(lowering.ShapeOf(match.output)));
  }
}

}  // namespace

void AddAttentionStep(Lowering& lowering, const AttentionSpec& spec, const Operands& inputs,
                      const View& output, const std::string& result) {
  PlanBuilder& builder = lowering.builder();
  const int64_t multiply_adds = Product(spec.output.shape, 0, 3) * spec.key.shape[2] *
                                (spec.query.shape[3] + spec.value.shape[3]);
  if (builder.status().ok() && IsOnlyRoundedByRows(lowering.index(), result)) {
    if (auto kernel = MakeWordAttention(spec, builder.context()))
      return builder.AddStep(std::move(kernel), inputs, {output}, multiply_adds);
  }
  builder.Add(spec, inputs, {output}, multiply_adds);
}

std::vector<Pattern> FindAttention(const Lowering& lowering,
                                   std::span<const Node* const> softmaxes) {
  std::vector<Pattern> patterns;
  for (const Node* softmax : softmaxes) {
    std::optional<Attention> match = AttentionMatcher(lowering).Match(*softmax);
    if (!match) continue;
    Pattern& pattern = patterns.emplace_back(Pattern{match->nodes});
    pattern.lower = [found = *std::move(match)](Lowering& target) {
      LowerAttention(target, found);
    };
  }
  return patterns;
}

}  // namespace octet::internal
