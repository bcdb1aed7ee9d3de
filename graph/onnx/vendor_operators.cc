#include "graph/onnx/vendor_operators.h"

#include <numeric>
#include <utility>

#include "graph/onnx/upgrade.h"
#include "graph/passes/casts.h"

namespace octet::internal {
namespace {

constexpr std::string_view kDomain = "com.microsoft.";

// Dequantizes input `first` with the two inputs after it.
std::string Dequantize(Conversion& c, size_t first, std::optional<int64_t> axis = std::nullopt) {
  Operator op = "DequantizeLinear";
  const Tensor* scale = c.Constant(c.node.input(first + 1));
  if (axis && (scale == nullptr || scale->size() != 1)) op.Set("axis", *axis);
  std::vector<std::string> inputs = {c.node.input(first), c.node.input(first + 1)};
  if (!c.node.input(first + 2).empty()) inputs.push_back(c.node.input(first + 2));
  return c.Add(std::move(op), std::move(inputs));
}

// The output's scale and zero point. Without the latter, it has the type of input `like`.
std::vector<std::string> OutputParameters(Conversion& c, size_t scale, size_t like = 0) {
  const std::string& zero_point = c.node.input(scale + 1);
  return {c.node.input(scale),
          zero_point.empty() ? c.AddScalarLike(0, c.node.input(like)) : zero_point};
}

Operator FloatOperator(const Operator& op) {
  constexpr std::string_view kPrefix = "QLinear";
  return {op.type.substr(op.type.find(kPrefix) + kPrefix.size()), op.attributes};
}

absl::Status BecomeQuantized(Conversion& c, std::vector<std::string> inputs,
                             std::vector<std::string> parameters) {
  c.Become(FloatOperator(c.node.op), std::move(inputs));
  c.Then("QuantizeLinear", std::move(parameters));
  return absl::OkStatus();
}

// An int32 bias counts in units of the input's scale times the weight's.
std::string DequantizeBias(Conversion& c, const std::string& bias, int64_t axis) {
  const std::string scale = c.Add("Mul", {c.node.input(1), c.node.input(4)});
  return c.Add({"DequantizeLinear", {{"axis", axis}}}, {bias, scale});
}

absl::Status ConvertConv(Conversion& c) {
  std::vector<std::string> inputs = {Dequantize(c, 0), Dequantize(c, 3, 0)};
  if (!c.node.input(8).empty()) inputs.push_back(DequantizeBias(c, c.node.input(8), 0));
  return BecomeQuantized(c, std::move(inputs), OutputParameters(c, 6));
}

int64_t LastAxisOf(const Conversion& c, const std::string& value) {
  return c.Constant(value) != nullptr ? c.Constant(value)->rank() - 1 : -1;
}

absl::Status ConvertMatMul(Conversion& c) {
  std::vector<std::string> inputs = {Dequantize(c, 0, -2),
                                     Dequantize(c, 3, LastAxisOf(c, c.node.input(3)))};
  return BecomeQuantized(c, std::move(inputs), OutputParameters(c, 6));
}

absl::Status ConvertGemm(Conversion& c) {
  Operator op("Gemm", c.node.op.attributes);
  std::vector<std::string> inputs = {Dequantize(c, 0),
                                     Dequantize(c, 3, op.Int("transB") != 0 ? 0 : 1)};
  if (const std::string& bias = c.node.input(6); !bias.empty()) {
    inputs.push_back(DequantizeBias(c, bias, LastAxisOf(c, bias)));
    if (op.Has("alpha")) op.Set("beta", op.Float("alpha"));  // The bias joins the sum before alpha.
  }
  std::vector<std::string> parameters;
  if (!c.node.input(7).empty()) parameters = OutputParameters(c, 7);
  c.Become(std::move(op), std::move(inputs));
  if (!parameters.empty()) c.Then("QuantizeLinear", std::move(parameters));
  return absl::OkStatus();
}

absl::Status ConvertUnary(Conversion& c) {
  std::vector<std::string> inputs = {Dequantize(c, 0)};
  return BecomeQuantized(c, std::move(inputs), OutputParameters(c, 3));
}

absl::Status ConvertBinary(Conversion& c) {
  std::vector<std::string> inputs = {Dequantize(c, 0), Dequantize(c, 3)};
  return BecomeQuantized(c, std::move(inputs), OutputParameters(c, 6));
}

absl::Status ConvertWhere(Conversion& c) {
  std::vector<std::string> inputs = {c.node.input(0), Dequantize(c, 1), Dequantize(c, 4)};
  return BecomeQuantized(c, std::move(inputs), OutputParameters(c, 7, 1));
}

absl::Status ConvertConcat(Conversion& c) {
  std::vector<std::string> inputs;
  for (size_t i = 2; i < c.node.inputs.size(); i += 3) inputs.push_back(Dequantize(c, i));
  return BecomeQuantized(c, std::move(inputs), OutputParameters(c, 0, 2));
}

absl::Status ConvertPool(Conversion& c) {
  const bool channels_last = c.node.op.Int("channels_last") != 0;
  c.node.op.attributes.erase("channels_last");
  if (!channels_last) return ConvertUnary(c);
  Shape to_last(c.node.op.Ints("kernel_shape", {0, 0}).size() + 2);
  std::iota(to_last.begin() + 1, to_last.end(), 2);
  to_last.back() = 1;
  c.SetInput(0, c.Add({"Transpose", {{"perm", InversePermutation(to_last)}}}, {c.node.input(0)}));
  OCTET_RETURN_IF_ERROR(ConvertUnary(c));
  c.Then({"Transpose", {{"perm", to_last}}});
  return absl::OkStatus();
}

absl::Status ConvertSoftmax(Conversion& c) {
  const bool flattens = c.node.op.Int("opset", 13) < 13;
  std::vector<std::string> parameters = OutputParameters(c, 3);
  c.Become({"Softmax", {{"axis", c.node.op.Int("axis", -1)}}}, {Dequantize(c, 0)});
  if (flattens) OCTET_RETURN_IF_ERROR(UpgradeSoftmax(c));
  c.Then("QuantizeLinear", std::move(parameters));
  return absl::OkStatus();
}

absl::Status BecomeScaledIntegerProduct(Conversion& c, std::vector<std::string> operands,
                                        std::vector<std::string> scales, const std::string& bias) {
  const std::string scale = c.Add("Mul", std::move(scales));
  c.Become("MatMulInteger", std::move(operands));
  c.Then(CastTo(DType::kFloat32));
  c.Then("Mul", {scale});
  if (!bias.empty()) c.Then("Add", {bias});
  return absl::OkStatus();
}

absl::Status ConvertMatMulIntegerToFloat(Conversion& c) {
  const Node node = c.node;
  return BecomeScaledIntegerProduct(c, {node.input(0), node.input(1), node.input(4), node.input(5)},
                                    {node.input(2), node.input(3)}, node.input(6));
}

std::vector<std::string> QuantizeDynamically(Conversion& c, const std::string& value) {
  NamePool& names = c.builder().names();
  std::vector<std::string> quantized = {names.Take(c.node.name + "/quantized"),
                                        names.Take(c.node.name + "/scale"),
                                        names.Take(c.node.name + "/zero_point")};
  c.builder().AddWriting("DynamicQuantizeLinear", {value}, quantized);
  return quantized;
}

absl::Status ConvertDynamicMatMul(Conversion& c) {
  const Node node = c.node;
  const std::vector<std::string> quantized = QuantizeDynamically(c, node.input(0));
  return BecomeScaledIntegerProduct(c, {quantized[0], node.input(1), quantized[2], node.input(3)},
                                    {quantized[1], node.input(2)}, node.input(4));
}

// Its weights are transposed, and have a scale for each direction or for each of their columns.
std::string DequantizeLstmWeights(Conversion& c, size_t weights, size_t scale, int64_t width) {
  const bool bidirectional = c.node.op.String("direction") == "bidirectional";
  const auto for_each_row = [&](const std::string& parameter) {
    if (!bidirectional) return c.Add("Reshape", {parameter, c.AddInts({-1})});
    return c.Add("Expand",
                 {c.Add("Reshape", {parameter, c.AddInts({2, -1, 1})}), c.AddInts({2, width, 1})});
  };
  // Scales that vary along two axes take blocks, each as long as a row can be.
  Operator op("DequantizeLinear", {{"axis", 1}});
  if (bidirectional) op.Set("axis", 2).Set("block_size", INT32_MAX);
  return c.Add(std::move(op),
               {c.Add({"Transpose", {{"perm", Shape{0, 2, 1}}}}, {c.node.input(weights)}),
                for_each_row(c.node.input(scale)), for_each_row(c.node.input(scale + 1))});
}

absl::Status ConvertDynamicLstm(Conversion& c) {
  const int64_t hidden = c.node.op.Int("hidden_size");
  OCTET_REQUIRE(hidden > 0 && hidden <= INT32_MAX && c.node.inputs.size() == 12,
                "it needs a hidden_size and 12 inputs");
  std::vector<std::string> inputs(c.node.inputs.begin(), c.node.inputs.begin() + 8);
  inputs[0] = c.Add("DequantizeLinear", QuantizeDynamically(c, inputs[0]));
  inputs[1] = DequantizeLstmWeights(c, 1, 8, 4 * hidden);
  inputs[2] = DequantizeLstmWeights(c, 2, 10, 4 * hidden);
  c.Become({"LSTM", c.node.op.attributes}, std::move(inputs));
  return absl::OkStatus();
}

absl::Status DropDomain(Conversion& c) {
  c.node.op.type.erase(0, kDomain.size());
  return absl::OkStatus();
}

}  // namespace

std::span<const Converter> VendorOperators() {
  static constexpr Converter kTable[] = {
      {"QLinearConv", ConvertConv},
      {"QLinearMatMul", ConvertMatMul},
      {"com.microsoft.DequantizeLinear", DropDomain},
      {.type = "com.microsoft.DynamicQuantizeLSTM", .convert = ConvertDynamicLstm, .outputs = 3},
      {"com.microsoft.DynamicQuantizeMatMul", ConvertDynamicMatMul},
      {"com.microsoft.MatMulIntegerToFloat", ConvertMatMulIntegerToFloat},
      {"com.microsoft.QGemm", ConvertGemm},
      {"com.microsoft.QLinearAdd", ConvertBinary},
      {"com.microsoft.QLinearAveragePool", ConvertPool},
      {"com.microsoft.QLinearConcat", ConvertConcat},
      {"com.microsoft.QLinearGlobalAveragePool", ConvertPool},
      {"com.microsoft.QLinearLeakyRelu", ConvertUnary},
      {"com.microsoft.QLinearMul", ConvertBinary},
      {"com.microsoft.QLinearSigmoid", ConvertUnary},
      {"com.microsoft.QLinearSoftmax", ConvertSoftmax},
      {"com.microsoft.QLinearWhere", ConvertWhere},
      {"com.microsoft.QuantizeLinear", DropDomain},
  };
  return kTable;
}

}  // namespace octet::internal
