#include "graph/passes/dynamic_linear.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/passes/casts.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

// Whether the weights are an 8-bit matrix, and `parameter` has one value, or one for each column.
bool SuitsWeights(const Tensor* weights, const Tensor* parameter) {
  return weights != nullptr && weights->rank() == 2 && IsByte(weights->dtype()) &&
         parameter != nullptr && parameter->rank() <= 1 &&
         (parameter->size() == 1 || parameter->size() == weights->shape()[1]);
}

template <typename T>
void AddRows(const Tensor& weights, std::vector<int64_t>& sums) {
  const T* weight = weights.data<T>();
  for (int64_t row = 0; row < weights.shape()[0]; ++row) {
    for (int64_t& sum : sums) sum += *weight++;
  }
}

// The sum of each column, less the zero point of each weight.
Tensor ColumnSums(const Tensor& weights, const Tensor* zero_point) {
  std::vector<int64_t> sums(weights.shape()[1]);
  (weights.dtype() == DType::kInt8 ? AddRows<int8_t> : AddRows<uint8_t>)(weights, sums);
  const std::vector<int64_t> zeros = zero_point != nullptr ? ToInts(*zero_point) : Shape{0};
  for (size_t i = 0; i < sums.size(); ++i) sums[i] -= weights.shape()[0] * zeros[i % zeros.size()];
  return Cast(MakeVector(sums), DType::kInt32);
}

class Expander {
 public:
  Expander(GraphBuilder& builder, const Node& node) : builder_(builder), node_(node) {}

  // Each returns the integer sums and the input's scale.
  std::pair<std::string, std::string> QuantizeWhole() {
    std::vector<std::string> parts;
    for (const char* part : {"/quantized", "/scale", "/zero_point"})
      parts.push_back(builder_.names().Take(node_.name + part));
    builder_.AddWriting("DynamicQuantizeLinear", {node_.input(0)}, parts);
    return {Multiply(parts[0], parts[2]), parts[1]};
  }

  // ONNX Runtime takes no zero point per row, so the sums are corrected afterwards.
  std::pair<std::string, std::string> QuantizeRows(const Tensor& column_sums) {
    const std::string& x = node_.input(0);
    const std::string zero = Constant(MakeScalar(0.0F));
    const std::string top = Constant(MakeScalar(255.0F));
    const std::string last_axis = Constant(MakeVector<int64_t>({-1}));
    const std::string low = Add("Min", {Add("ReduceMin", {x, last_axis}), zero});
    const std::string high = Add("Max", {Add("ReduceMax", {x, last_axis}), zero});
    const std::string step = Add("Div", {Add("Sub", {high, low}), top});
    const std::string scale =
        Add("Where", {Add("Equal", {high, low}), Constant(MakeScalar(1.0F)), step});
    const std::string zero_point =
        Add("Clip", {Add("Round", {Add("Div", {Add("Neg", {low}), scale})}), zero, top});
    const std::string levels =
        Add("Clip", {Add("Add", {Add("Round", {Add("Div", {x, scale})}), zero_point}), zero, top});
    // OpenVINO misreads an omitted zero point that is followed by the weights' own.
    const std::string sums =
        Multiply(Add(CastTo(DType::kUint8), {levels}), Constant(MakeScalar<uint8_t>(0)));
    const std::string excess =
        Add("Mul", {Add(CastTo(DType::kInt32), {zero_point}), Constant(column_sums)});
    return {Add("Sub", {sums, excess}), scale};
  }

  std::string Add(Operator op, std::vector<std::string> inputs) {
    const std::string hint = absl::StrCat(node_.name, "/", op.type);
    return builder_.Add(std::move(op), std::move(inputs), hint);
  }

 private:
  std::string Constant(Tensor value) {
    return builder_.Constant(node_.name + "/constant", std::move(value));
  }

  // The product takes the node's name, so that the layer keeps it in every tool.
  std::string Multiply(const std::string& levels, const std::string& zero_point) {
    std::vector<std::string> inputs = {levels, node_.input(1), zero_point, node_.input(3)};
    if (inputs.back().empty()) inputs.pop_back();
    std::string sums = Add("MatMulInteger", inputs);
    builder_.graph().nodes.back().name = node_.name;
    return sums;
  }

  GraphBuilder& builder_;
  const Node& node_;
};

// Compares a value of the graph with one of a pattern, whose inputs are values of the graph.
class PatternMatcher {
 public:
  PatternMatcher(const Rewriter& r, const Graph& pattern, const std::vector<std::string>& inputs)
      : r_(r), pattern_(pattern), index_(pattern) {
    for (const std::string& value : inputs) bound_[value] = value;
    bound_[""] = "";
  }

  bool Matches(const std::string& wanted, const std::string& value) {
    if (const auto found = bound_.find(wanted); found != bound_.end())
      return found->second == value;
    if (const Tensor* constant = pattern_.Constant(wanted))
      return r_.Constant(value) != nullptr && Identical(*constant, *r_.Constant(value));
    bound_[wanted] = value;
    const Node& expected = *index_.Producer(wanted);
    const Node* actual = r_.Producer(value);
    return actual != nullptr && Fingerprint(actual->op) == Fingerprint(expected.op) &&
           std::ranges::equal(
               expected.inputs, actual->inputs,
               [&](const std::string& a, const std::string& b) { return Matches(a, b); });
  }

 private:
  const Rewriter& r_;
  const Graph& pattern_;
  const GraphIndex index_;
  std::unordered_map<std::string, std::string> bound_;
};

// Follows first inputs back through nodes of these types, and returns the last.
const Node* Follow(const Rewriter& r, std::string value,
                   std::initializer_list<std::string_view> types) {
  const Node* node = nullptr;
  for (std::string_view type : types) {
    node = r.Producer(value, type);
    if (node == nullptr) return nullptr;
    value = node->input(0);
  }
  return node;
}

// The inputs of the DynamicLinear, or none if the weights do not suit it.
std::vector<std::string> LinearInputs(const Rewriter& r, const std::string& x, const Node& product,
                                      const std::string& scale) {
  const Tensor* weights = r.Constant(product.input(1));
  if (!SuitsWeights(weights, r.Floats(scale))) return {};
  if (product.input(3).empty()) return {x, product.input(1), scale};
  if (!SuitsWeights(weights, r.Constant(product.input(3)))) return {};
  return {x, product.input(1), scale, product.input(3)};
}

bool RecognizePerRow(Rewriter& r, Node& node) {
  const Node* product = Follow(r, node.input(0), {"Cast", "Sub", "MatMulInteger"});
  const Node* scaled = product != nullptr
                           ? Follow(r, product->input(0), {"Cast", "Clip", "Add", "Round", "Div"})
                           : nullptr;
  const Node* scales = scaled != nullptr ? r.Producer(node.input(1), "Mul") : nullptr;
  if (scales == nullptr) return false;
  const std::vector<std::string> inputs =
      LinearInputs(r, scaled->input(0), *product, scales->input(1));
  if (inputs.empty()) return false;
  const Operator op("DynamicLinear", {{"per_row", 1}});
  Graph pattern;
  NamePool names;
  for (const std::string& value : inputs) {
    names.Take(value);
    if (const Tensor* constant = r.Constant(value)) pattern.constants[value] = *constant;
  }
  GraphBuilder builder(pattern, names);
  Node last(names.Take("linear"), op, inputs, {names.Take("result")});
  if (!ExpandDynamicLinear(builder, last).ok()) return false;
  pattern.nodes.push_back(last);
  if (!PatternMatcher(r, pattern, inputs).Matches(last.output(), node.output())) return false;
  r.TakeName(node, *product);
  return r.Replace(node, op, inputs);
}

bool RecognizeWhole(Rewriter& r, Node& node, size_t sums) {
  const Node* cast = r.Producer(node.input(sums), "Cast");
  const Node* product = Follow(r, node.input(sums), {"Cast", "MatMulInteger"});
  const Node* scales = r.Producer(node.input(1 - sums), "Mul");
  const Node* quantize =
      product != nullptr ? r.Producer(product->input(0), "DynamicQuantizeLinear") : nullptr;
  if (quantize == nullptr || scales == nullptr || quantize->outputs.size() != 3 ||
      product->input(0) != quantize->output() || product->input(2) != quantize->outputs[2] ||
      !IsCastTo(cast, DType::kFloat32))
    return false;
  const size_t input_scale = scales->input(0) == quantize->outputs[1] ? 0 : 1;
  const std::vector<std::string> inputs =
      LinearInputs(r, quantize->input(0), *product, scales->input(1 - input_scale));
  if (inputs.empty() || scales->input(input_scale) != quantize->outputs[1]) return false;
  r.TakeName(node, *product);
  return r.Replace(node, {"DynamicLinear", {{"per_row", 0}}}, inputs, {product, cast, scales});
}

}  // namespace

absl::Status ExpandDynamicLinear(GraphBuilder& builder, Node& node) {
  const Tensor* weights = builder.graph().Constant(node.input(1));
  const Tensor* zero_point = builder.graph().Constant(node.input(3));
  OCTET_REQUIRE(SuitsWeights(weights, builder.graph().Constant(node.input(2))) &&
                    (node.input(3).empty() || SuitsWeights(weights, zero_point)),
                "its weights must be a constant 8-bit matrix, quantized as a whole or by column");
  Expander expander(builder, node);
  const auto [sums, scale] = node.op.Int("per_row", 1) != 0
                                 ? expander.QuantizeRows(ColumnSums(*weights, zero_point))
                                 : expander.QuantizeWhole();
  node.inputs = {expander.Add(CastTo(DType::kFloat32), {sums}),
                 expander.Add("Mul", {scale, node.input(2)})};
  node.op = "Mul";
  node.name = builder.names().Take(node.name + "/dequantize");
  return absl::OkStatus();
}

bool RecognizeDynamicLinear(Graph& graph, PassContext& context) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.Is("MatMulInteger"); }))
    return false;
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    return node.Is("Mul") &&
           (RecognizeWhole(r, node, 0) || RecognizeWhole(r, node, 1) || RecognizePerRow(r, node));
  });
}

}  // namespace octet::internal
