#include "graph/onnx/upgrade.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/onnx/blocked_import.h"
#include "graph/onnx/embedding_operators.h"
#include "graph/onnx/fused_operators.h"
#include "graph/onnx/ml_operators.h"
#include "graph/onnx/sequences.h"
#include "graph/onnx/tensor_reader.h"
#include "graph/onnx/vendor_attention.h"
#include "graph/onnx/vendor_operators.h"

namespace octet::internal {
namespace {

absl::Status AxesToInput(Conversion& c) {
  c.MoveToInput("axes", 1);
  return absl::OkStatus();
}

absl::Status UpgradeSlice(Conversion& c) {
  c.MoveToInput("starts", 1);
  c.MoveToInput("ends", 2);
  c.MoveToInput("axes", 3);
  return absl::OkStatus();
}

absl::Status UpgradeTopK(Conversion& c) {
  c.MoveToInput("k", 1);
  return absl::OkStatus();
}

absl::Status UpgradeSplit(Conversion& c) {
  c.MoveToInput("split", 1);
  if (c.node.input(1).empty()) c.node.op.Set("num_outputs", std::ssize(c.node.outputs));
  return absl::OkStatus();
}

void MoveFloatToInput(Conversion& c, const std::string& attribute, size_t index) {
  if (!c.node.op.Has(attribute)) return;
  c.SetInput(index, c.AddScalarLike(c.node.op.Float(attribute), c.node.input(0)));
  c.node.op.attributes.erase(attribute);
}

absl::Status UpgradeClip(Conversion& c) {
  MoveFloatToInput(c, "min", 1);
  MoveFloatToInput(c, "max", 2);
  return absl::OkStatus();
}

absl::Status UpgradePad(Conversion& c) {
  c.MoveToInput("pads", 1);
  if (c.node.op.Float("value") == 0) c.node.op.attributes.erase("value");
  MoveFloatToInput(c, "value", 2);
  return absl::OkStatus();
}

absl::Status UpgradeScatter(Conversion& c) {
  c.node.op.type = "ScatterElements";
  return absl::OkStatus();
}

// Upsample, and Resize of opset 10.
absl::Status UpgradeUpsample(Conversion& c) {
  Operator& op = c.node.op;
  const std::string scales =
      op.Has("scales") ? c.AddConstant(MakeVector(op.Floats("scales"))) : c.node.input(1);
  OCTET_REQUIRE(!scales.empty(), "its scales are missing");
  const bool may_shrink =
      op.type == "Resize" &&
      (c.Constant(scales) == nullptr ||
       std::ranges::any_of(ToFloats(*c.Constant(scales)), [](float scale) { return scale < 1; }));
  op.attributes.erase("scales");
  op.type = "Resize";
  op.Set("coordinate_transformation_mode", "asymmetric");
  if (op.String("mode") == "bilinear") op.Set("mode", "linear");
  c.node.inputs = {c.node.input(0), "", scales};
  if (op.String("mode", "nearest") != "nearest") return absl::OkStatus();
  op.Set("nearest_mode", "floor");
  if (!may_shrink) return absl::OkStatus();
  // It rounded down on the axes that grow, and up on those that shrink.
  const std::string one = c.AddConstant(MakeScalar(1.0F));
  const std::string shrunk = c.Add(Operator(op).Set("nearest_mode", "ceil"),
                                   {c.node.input(0), "", c.Add("Min", {scales, one})});
  c.node.inputs = {shrunk, "", c.Add("Max", {scales, one})};
  return absl::OkStatus();
}

// Opset 11 passed empty tensors for the inputs that it did not use.
absl::Status UpgradeResize(Conversion& c) {
  Operator& op = c.node.op;
  const std::string transformation = op.String("coordinate_transformation_mode");
  if (transformation != "tf_crop_and_resize") c.SetInput(1, "");
  const Tensor* sizes = c.Constant(c.node.input(3));
  if (sizes != nullptr && sizes->size() == 0) c.SetInput(3, "");
  if (!c.node.input(3).empty()) c.SetInput(2, "");
  if (transformation != "tf_half_pixel_for_nn") return absl::OkStatus();
  // That is half_pixel plus 0.5, which the rounding can make up for.
  const std::string rounding = op.String("nearest_mode", "round_prefer_floor");
  if (op.String("mode", "nearest") != "nearest" ||
      (rounding != "floor" && rounding != "round_prefer_floor"))
    return Unsupported(
        "tf_half_pixel_for_nn is supported only for nearest with floor or round_prefer_floor");
  op.Set("coordinate_transformation_mode", "half_pixel");
  op.Set("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil");
  return absl::OkStatus();
}

absl::Status UpgradeBatchNorm(Conversion& c) {
  if (c.node.outputs.size() > 1)
    return Unsupported(
        "the training outputs of opsets before 14 are not supported; export the model in "
        "evaluation mode");
  const Tensor* scale = c.Constant(c.node.input(1));
  const bool per_element =
      c.node.op.Int("spatial", 1) == 0 && (scale == nullptr || scale->rank() > 1);
  c.node.op.attributes.erase("spatial");
  if (!per_element) return absl::OkStatus();
  const Node& node = c.node;
  const std::string epsilon = c.AddScalarLike(node.op.Float("epsilon", 1e-5F), node.input(4));
  const std::string deviation = c.Add("Sqrt", {c.Add("Add", {node.input(4), epsilon})});
  const std::string gain = c.Add("Div", {node.input(1), deviation});
  c.Become("Add",
           {c.Add("Mul", {c.Add("Sub", {node.input(0), node.input(3)}), gain}), node.input(2)});
  return absl::OkStatus();
}

// Scale and bias were per group.
absl::Status UpgradeGroupNorm(Conversion& c) {
  const std::string channels = c.Add({"Shape", {{"start", 1}, {"end", 2}}}, {c.node.input(0)});
  const std::string group_size =
      c.Add("Div", {channels, c.AddInts({c.node.op.Int("num_groups", 1)})});
  for (size_t i : {1, 2}) {
    const std::string column = c.Add("Reshape", {c.node.input(i), c.AddInts({-1, 1})});
    c.SetInput(i, c.Add("Reshape", {c.Add("Expand", {column, group_size}), channels}));
  }
  return absl::OkStatus();
}

absl::Status UpgradeGridSample(Conversion& c) {
  const std::string mode = c.node.op.String("mode");
  if (mode.starts_with("bi")) c.node.op.Set("mode", mode.substr(2));
  return absl::OkStatus();
}

absl::Status UpgradeRoiAlign(Conversion& c) {
  c.node.op.attributes.try_emplace("coordinate_transformation_mode", "output_half_pixel");
  return absl::OkStatus();
}

absl::Status UpgradeDft(Conversion& c) {
  c.SetInput(2, c.AddConstant(MakeScalar(c.node.op.Int("axis", 1))));
  c.node.op.attributes.erase("axis");
  return absl::OkStatus();
}

absl::Status UpgradeDropout(Conversion& c) {
  c.node.op.attributes.erase("ratio");
  return absl::OkStatus();
}

// The mask had the type of the data.
absl::Status UpgradeDropoutMask(Conversion& c) {
  if (c.node.outputs.size() != 2) return absl::OkStatus();
  const std::string ones =
      c.Add("Expand", {c.AddScalarLike(1, c.node.input(0)), c.Add("Shape", {c.node.input(0)})});
  c.builder().AddWriting("Identity", {ones}, {c.node.outputs[1]});
  c.node.outputs.pop_back();
  return absl::OkStatus();
}

// Scan had a batch axis first, so it becomes a Scan over the batch around a Scan over the sequence.
absl::Status UpgradeScan(Conversion& c) {
  Node& node = c.node;
  if (!node.input(0).empty()) return Unsupported("sequence_lens of opset 8 is not supported");
  OCTET_REQUIRE(!node.inputs.empty(), "it has no inputs");
  node.inputs.erase(node.inputs.begin());
  Operator inner = node.op;
  if (auto directions = inner.attributes.extract("directions"))
    inner.Set("scan_input_directions", directions.mapped());
  auto body = std::make_shared<Graph>();
  const auto add_ports = [&](const std::vector<std::string>& values, std::vector<Port>& ports) {
    std::vector<std::string> names;
    for (const std::string& value : values) {
      names.push_back(c.builder().names().Take(value + "/sample"));
      ports.push_back({.name = names.back()});
    }
    return names;
  };
  const std::vector<std::string> inputs = add_ports(node.inputs, body->inputs);
  GraphBuilder(*body, c.builder().names())
      .AddWriting(inner, inputs, add_ports(node.outputs, body->outputs));
  node.op = {"Scan", {{"body", Subgraph(body)}, {"num_scan_inputs", std::ssize(inputs)}}};
  return absl::OkStatus();
}

// Opset 29 changed the default coefficients. Without attributes the IR means the older ones, so
// that an older model is exported at an opset that runtimes know.
void StateHammingCoefficients(Operator& op) {
  op.attributes.try_emplace("alpha", 0.54F);
  op.attributes.try_emplace("beta", 0.46F);
}

// A type may have several rows; they apply in order.
constexpr Converter kUpgrades[] = {
    {"BatchNormalization", UpgradeBatchNorm, 14},
    {"Clip", UpgradeClip, 11},
    {"DFT", UpgradeDft, 20},
    {"Dropout", UpgradeDropoutMask, 10},
    {"Dropout", UpgradeDropout, 12},
    {"GridSample", UpgradeGridSample, 20},
    {"GroupNormalization", UpgradeGroupNorm, 21},
    {"Hardmax", UpgradeSoftmax, 13},
    {"LogSoftmax", UpgradeSoftmax, 13},
    {"Pad", UpgradePad, 11},
    {"ReduceL1", AxesToInput, 18},
    {"ReduceL2", AxesToInput, 18},
    {"ReduceLogSum", AxesToInput, 18},
    {"ReduceLogSumExp", AxesToInput, 18},
    {"ReduceMax", AxesToInput, 18},
    {"ReduceMean", AxesToInput, 18},
    {"ReduceMin", AxesToInput, 18},
    {"ReduceProd", AxesToInput, 18},
    {"ReduceSum", AxesToInput, 13},
    {"ReduceSumSquare", AxesToInput, 18},
    {"Resize", UpgradeUpsample, 11},
    {"Resize", UpgradeResize},
    {"RoiAlign", UpgradeRoiAlign, 16},
    {"Scan", UpgradeScan, 9},
    {"Scatter", UpgradeScatter},
    {"Slice", UpgradeSlice, 10},
    {"Softmax", UpgradeSoftmax, 13},
    {"Split", UpgradeSplit, 18},
    {"Squeeze", AxesToInput, 13},
    {"TopK", UpgradeTopK, 10},
    {"Unsqueeze", AxesToInput, 13},
    {"Upsample", UpgradeUpsample},
};

// Before opset 7 these broadcast, or chose between training and inference, by other rules. The
// other operators of those opsets mean what they did at 7, or have attributes that are refused.
bool ChangedAtOldestOpset(std::string_view type) {
  constexpr std::string_view kTypes[] = {"Add",      "And",     "BatchNormalization",
                                         "Div",      "Dropout", "Equal",
                                         "Gemm",     "Greater", "GRU",
                                         "Less",     "LSTM",    "Mul",
                                         "Or",       "Pow",     "PRelu",
                                         "RNN",      "Selu",    "Sub",
                                         "Upsample", "Xor"};
  return std::ranges::count(kTypes, type) > 0;
}

absl::Status CheckTypeAttributes(Operator& op) {
  for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
    if (op.Int(name) != 0) OCTET_RETURN_IF_ERROR(ReadElementType(op.Int(name)).status());
  }
  if (op.type == "Cast" || op.type == "CastLike" || op.type == "QuantizeLinear") {
    // These concern 8-bit floats only.
    op.attributes.erase("saturate");
    op.attributes.erase("round_mode");
  }
  return absl::OkStatus();
}

void TrimOmitted(std::vector<std::string>& values) {
  while (!values.empty() && values.back().empty()) values.pop_back();
}

// Where the number of outputs has a meaning, all get names.
void NormalizeOutputs(Node& node, NamePool& names) {
  const OpDefinition* definition = FindDefinition(node.op.type);
  if (definition == nullptr || definition->max_outputs != kAnyCount) {
    TrimOmitted(node.outputs);
    return;
  }
  for (std::string& output : node.outputs) {
    if (output.empty()) output = names.Take(node.name + "/unused");
  }
}

// For an operator that the IR lacks in every opset; otherwise null.
const Converter* FindForeign(std::string_view type) {
  for (const auto table :
       {VendorOperators(), FusedOperators(), EmbeddingOperators(), MlOperators()}) {
    if (const Converter* converter = FindConverter(table, type)) return converter;
  }
  return nullptr;
}

absl::Status UpgradeNode(Conversion& c, int opset) {
  if (opset < kOldestOpset && ChangedAtOldestOpset(c.node.op.type)) {
    return Unsupported("opset ", opset, " is too old; convert the model to opset ", kOldestOpset,
                       " or later with onnx.version_converter");
  }
  if (opset >= 29 && c.node.Is("HammingWindow")) StateHammingCoefficients(c.node.op);
  NormalizeOutputs(c.node, c.builder().names());
  OCTET_RETURN_IF_ERROR(CheckTypeAttributes(c.node.op));
  if (const Converter* vendor = FindForeign(c.node.op.type)) {
    OCTET_REQUIRE(c.node.outputs.size() <= vendor->outputs, "it has ", c.node.outputs.size(),
                  " outputs, and at most ", vendor->outputs, " are supported");
    OCTET_RETURN_IF_ERROR(vendor->convert(c));
  } else {
    for (const Converter& upgrade : kUpgrades) {
      if (opset < upgrade.before_opset && c.node.Is(upgrade.type))
        OCTET_RETURN_IF_ERROR(upgrade.convert(c));
    }
  }
  if (!c.node.Is("Loop")) TrimOmitted(c.node.inputs);
  return absl::OkStatus();
}

}  // namespace

absl::Status UpgradeSoftmax(Conversion& c) {
  const int64_t axis = c.node.op.Int("axis", 1);
  c.node.op.Set("axis", -1);
  if (axis == -1) return absl::OkStatus();
  const std::string shape = c.Add("Shape", {c.node.input(0)});
  c.SetInput(0, c.Add({"Flatten", {{"axis", axis}}}, {c.node.input(0)}));
  c.Then({"Reshape", {{"allowzero", 1}}}, {shape});
  return absl::OkStatus();
}

bool CanImport(std::string_view type) {
  if (const OpDefinition* definition = FindDefinition(type))
    return (definition->traits & OpDefinition::kInternal) == 0;
  return FindConverter(kUpgrades, type) != nullptr || FindForeign(type) != nullptr ||
         IsSequenceOperator(type) || IsBlockedVendorOperator(type) || IsVendorAttention(type);
}

absl::Status UpgradeOperators(Graph& graph, int opset, NamePool& names) {
  return ConvertNodes(graph, names, [opset](Conversion& c) { return UpgradeNode(c, opset); });
}

}  // namespace octet::internal
