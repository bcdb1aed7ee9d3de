#include "graph/passes/precision.h"

#include <map>
#include <string>
#include <utility>

#include "graph/passes/casts.h"
#include "graph/passes/passes.h"

namespace octet::internal {
namespace {

class BFloat16Converter {
 public:
  bool Convert(Rewriter& r, Node& layer) {
    const Node* weight_cast = r.Producer(layer.input(1), "Cast");
    const Tensor* stored = weight_cast != nullptr ? r.Constant(weight_cast->input(0)) : nullptr;
    const bool weights_done = stored != nullptr && stored->dtype() == DType::kBFloat16 &&
                              IsCastTo(weight_cast, DType::kFloat32);
    const Node* input_cast = r.Producer(layer.input(0), "Cast");
    const bool input_done =
        input_cast != nullptr && IsCastTo(r.Producer(input_cast->input(0)), DType::kBFloat16);
    if (weights_done ? input_done : r.Floats(layer.input(1)) == nullptr) return false;
    if (!input_done) layer.inputs[0] = Rounded(r, layer.input(0));
    if (!weights_done) layer.inputs[1] = Rounded(r, layer.input(1));
    return true;
  }

 private:
  // Layers that share a value share its rounded form.
  std::string Rounded(Rewriter& r, const std::string& value) {
    std::string& rounded = rounded_[value];
    if (!rounded.empty()) return rounded;
    const Tensor* constant = r.Floats(value);
    const std::string narrow = constant != nullptr
                                   ? r.AddConstant(Cast(*constant, DType::kBFloat16))
                                   : r.Add(CastTo(DType::kBFloat16), {value});
    return rounded = r.Add(CastTo(DType::kFloat32), {narrow});
  }

  std::map<std::string, std::string> rounded_;
};

bool IsLayer(const Node& node) {
  return node.Is("Conv") || node.Is("ConvTranspose") || node.Is("Gemm") || node.Is("MatMul");
}

bool SkipRounding(Rewriter& r, Node& node) {
  if (!IsCastTo(&node, DType::kFloat32)) return false;
  const Tensor* constant = r.Constant(node.input(0));
  if (constant != nullptr && IsFloat(constant->dtype()))
    return r.Forward(node, {r.AddConstant(Cast(*constant, DType::kFloat32))});
  const Node* narrowing = r.Producer(node.input(0));
  if (!IsCastTo(narrowing, DType::kBFloat16) && !IsCastTo(narrowing, DType::kFloat16)) return false;
  const std::string& source = narrowing->input(0);
  return r.Info(source).dtype == DType::kFloat32 ? r.Forward(node, {source})
                                                 : r.Replace(node, node.op, {source});
}

}  // namespace

int ConvertToBFloat16(Graph& graph, const std::function<bool(const Node&)>& chosen) {
  PassContext context(graph);
  int count = 0;
  RunEverywhere(graph, context, [&](Graph& each, PassContext&) {
    BFloat16Converter converter;
    return Rewriter::Run(each, context, [&](Rewriter& r, Node& node) {
      const bool converted =
          IsLayer(node) && (chosen == nullptr || chosen(node)) && converter.Convert(r, node);
      count += converted ? 1 : 0;
      return converted;
    });
  });
  return count;
}

void ConvertToFloat32(Graph& graph) {
  PassContext context(graph);
  context.shapes = KnownShapes(graph);
  RewriteEverywhere(graph, context, SkipRounding);
}

}  // namespace octet::internal
