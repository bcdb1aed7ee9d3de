// Rotary position embeddings, as an operator and as exporters write them out.
#include "kernels/transformer/rotary.h"

#include "engine/lowering/transformer.h"
#include "graph/ops/attention.h"
#include "graph/ops/slice.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

View WithRows(Lowering& lowering, const std::string& value) {
  const View view = lowering.Plain(value);
  return view.format.strides.back() == 1
             ? view
             : lowering.builder().InOrder(view, RowMajorOrder(view.format.rank()));
}

// Returns the output, [batch, heads, length, depth] with the heads of a token side by side.
View AddRotary(PlanBuilder& builder, const View& input, const View& cosines, const View& sines,
               const View& positions, int64_t pairs, bool interleaved) {
  View output = builder.Allocate(Format::Dense(DType::kFloat32, input.shape(), {0, 2, 1, 3}));
  builder.AddStep(MakeRotary({input.format, output.format, cosines.format, sines.format,
                              positions.format, pairs, interleaved},
                             builder.context()),
                  {input, cosines, sines, positions}, {output});
  return output;
}

struct WrittenRotation {
  std::vector<const Node*> nodes;
  std::string input;
  std::string cosines;
  std::string sines;
};

// Whether a Slice gives half `which` of the last axis of `input`.
bool TakesHalf(const Lowering& lowering, const Node* slice, const std::string& input, int which) {
  if (slice == nullptr || slice->input(0) != input) return false;
  const std::vector<SliceRange> ranges = *ParseSlice(lowering.InputTypes(*slice));
  const Shape& shape = lowering.ShapeOf(input);
  for (int axis = 0; axis < 3; ++axis) {
    if (ranges[axis].count != shape[axis] || ranges[axis].step != 1) return false;
  }
  return 2 * ranges[3].count == shape[3] && ranges[3].start == which * ranges[3].count &&
         ranges[3].step == 1;
}

std::optional<WrittenRotation> MatchRotation(const Lowering& lowering, const Node& negation) {
  const StageIndex& index = lowering.index();
  const auto other = [](const Node& node, const std::string& value) -> const std::string& {
    return node.input(node.input(0) == value ? 1 : 0);
  };
  const auto made_by = [&](const std::string& value, std::string_view type) {
    return index.SoleConsumer(value) != nullptr ? index.Producer(value, type) : nullptr;
  };
  const Node* second = made_by(negation.input(0), "Slice");
  const Node* concat = index.SoleConsumer(negation.output(), "Concat");
  if (second == nullptr || concat == nullptr || concat->inputs.size() != 2) return std::nullopt;
  const std::string& input = second->input(0);
  const Tensor& type = lowering.Type(input);
  const Node* first = made_by(concat->input(1), "Slice");
  const Node* turned = index.SoleConsumer(concat->output(), "Mul");
  const Node* sum = turned != nullptr ? index.SoleConsumer(turned->output(), "Add") : nullptr;
  const Node* kept = sum != nullptr ? made_by(other(*sum, turned->output()), "Mul") : nullptr;
  if (kept == nullptr || kept == turned || (kept->input(0) != input && kept->input(1) != input) ||
      type.dtype() != DType::kFloat32 || type.rank() != 4 || type.size() == 0 ||
      lowering.ShapeOf(concat->output()) != type.shape() ||
      lowering.ShapeOf(sum->output()) != type.shape() || !TakesHalf(lowering, first, input, 0) ||
      !TakesHalf(lowering, second, input, 1) || turned->input(0) == turned->input(1))
    return std::nullopt;
  WrittenRotation match{{kept, first, second, &negation, concat, turned, sum},
                        input,
                        other(*kept, input),
                        other(*turned, concat->output())};
  // All heads have the same angles, one for each value.
  for (const std::string* angles : {&match.cosines, &match.sines}) {
    const Shape& shape = lowering.ShapeOf(*angles);
    if (shape.empty() || shape.back() != type.shape()[3] ||
        (shape.size() > 2 && shape[shape.size() - 3] != 1))
      return std::nullopt;
  }
  return match;
}

void LowerWrittenRotation(Lowering& lowering, const WrittenRotation& match) {
  lowering.builder().SetLabel(match.nodes.back()->name, "RotaryEmbedding");
  const View input = WithRows(lowering, match.input);
  const Shape& shape = input.shape();
  const auto angles = [&](const std::string& value) {
    View view = WithRows(lowering, value).BroadcastTo({shape[0], 1, shape[2], shape[3]});
    view.format.shape.erase(view.format.shape.begin() + 1);
    view.format.strides.erase(view.format.strides.begin() + 1);
    return view;
  };
  lowering.Define(match.nodes.back()->output(),
                  AddRotary(lowering.builder(), input, angles(match.cosines), angles(match.sines),
                            {}, shape[3] / 2, false));
}

}  // namespace

bool LowerRotaryEmbedding(Lowering& lowering, const Node& node) {
  const Tensor& type = lowering.Type(node.input(0));
  const Tensor& table = lowering.Type(node.input(1));
  const Tensor& ids = lowering.Type(node.input(3));
  const Heads heads = *ParseHeads(type, node.op.Int("num_heads"));
  const int64_t rotated = node.op.Int("rotary_embedding_dim");
  const int64_t pairs = (rotated == 0 ? heads.depth : rotated) / 2;
  if (type.dtype() != DType::kFloat32 || table.size() == 0 || table.rank() == 0 ||
      table.shape().back() != pairs || (ids.defined() && ids.dtype() != DType::kInt64) ||
      TransformerLoopsOf(lowering.builder().context().isa) == nullptr)
    return false;
  const auto angles = [&](const std::string& value) {
    const View view = WithRows(lowering, value);
    return ids.defined() ? view : view.BroadcastTo({heads.batch, heads.length, pairs});
  };
  const View positions =
      ids.defined() ? lowering.Get(node.input(3)).BroadcastTo({heads.batch, heads.length}) : View();
  const View output =
      AddRotary(lowering.builder(), HeadsOf(lowering, node.input(0), heads), angles(node.input(1)),
                angles(node.input(2)), positions, pairs, node.op.Int("interleaved") != 0);
  lowering.Define(node.output(), InStoredForm(output, heads));
  return true;
}

void FindRotations(const Lowering& lowering, const KernelContext& context,
                   std::vector<Pattern>& patterns) {
  for (const Node& node : lowering.graph().nodes) {
    if (!node.Is("Neg") || TransformerLoopsOf(context.isa) == nullptr) continue;
    if (const std::optional<WrittenRotation> match = MatchRotation(lowering, node)) {
      patterns.push_back(
          {match->nodes, [match](Lowering& target) { LowerWrittenRotation(target, *match); }});
    }
  }
}

}  // namespace octet::internal
