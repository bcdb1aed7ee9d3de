#include "graph/onnx/embedding_operators.h"

#include <string>

#include "graph/ir/verifier.h"
#include "graph/passes/casts.h"

namespace octet::internal {
namespace {

enum Input { kIds, kSegmentIds, kWords, kPositions, kSegments, kGamma, kBeta, kMask, kPositionIds };

// The quantized form has a scale, and then a zero point, for each input from kWords to kBeta.
constexpr size_t kFirstScale = 8;
constexpr size_t kFirstZeroPoint = 13;

// The number of tokens in each sample, which are taken to be padded on the right.
void WriteLengths(Conversion& c, const std::string& output) {
  if (c.node.input(kMask).empty()) {
    c.builder().AddWriting({"ConstantOfShape", {{"value", MakeVector<int32_t>({0})}}},
                           {c.AddExtent(c.node.input(kIds), 0)}, {output});
    return;
  }
  const std::string& mask = c.node.input(kMask);
  const std::string ones =
      c.Add(CastTo(DType::kInt32), {c.Add("Equal", {mask, c.AddScalarLike(1, mask)})});
  c.builder().AddWriting({"ReduceSum", {{"keepdims", 0}}}, {ones, c.AddInts({1})}, {output});
}

absl::Status ConvertEmbedding(Conversion& c) {
  const Node node = c.node;
  const bool quantized = node.Is("com.microsoft.QEmbedLayerNormalization");
  OCTET_RETURN_IF_ERROR(CheckAttributes(node.op, "epsilon:float mask_index_type:int"));
  OCTET_REQUIRE(node.inputs.size() > kBeta && !node.input(kBeta).empty() &&
                    node.inputs.size() <= (quantized ? 18 : 9),
                "it has ", node.inputs.size(), " inputs, or lacks its beta");
  OCTET_REQUIRE(node.input(kSegmentIds).empty() == node.input(kSegments).empty(),
                "segment_ids and segment_embedding come together");
  const auto in_floats = [&](Input table, const std::string& values) {
    if (!quantized) return values;
    return c.Add("DequantizeLinear", {values, node.input(kFirstScale + table - kWords),
                                      node.input(kFirstZeroPoint + table - kWords)});
  };
  const auto look_up = [&](Input table, const std::string& ids) {
    return in_floats(table, c.Add("Gather", {node.input(table), ids}));
  };
  const std::string positions = quantized || node.input(kPositionIds).empty()
                                    ? c.AddPositions(c.AddExtent(node.input(kIds), 1))
                                    : node.input(kPositionIds);
  std::string sum =
      c.Add("Add", {look_up(kWords, node.input(kIds)), look_up(kPositions, positions)});
  if (!node.input(kSegments).empty())
    sum = c.Add("Add", {sum, look_up(kSegments, node.input(kSegmentIds))});
  if (node.outputs.size() > 1 && !node.outputs[1].empty()) WriteLengths(c, node.outputs[1]);
  if (node.outputs.size() > 2) c.builder().AddWriting("Identity", {sum}, {node.outputs[2]});
  c.node.outputs.resize(1);
  c.Become({"LayerNormalization", {{"epsilon", node.op.Float("epsilon", 1e-12F)}}},
           {sum, in_floats(kGamma, node.input(kGamma)), in_floats(kBeta, node.input(kBeta))});
  return absl::OkStatus();
}

}  // namespace

std::span<const Converter> EmbeddingOperators() {
  static constexpr Converter kTable[] = {
      {.type = "com.microsoft.EmbedLayerNormalization", .convert = ConvertEmbedding, .outputs = 3},
      {.type = "com.microsoft.QEmbedLayerNormalization", .convert = ConvertEmbedding, .outputs = 2},
  };
  return kTable;
}

}  // namespace octet::internal
