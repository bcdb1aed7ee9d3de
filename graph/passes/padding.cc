#include <algorithm>

#include "graph/ops/pad.h"
#include "graph/passes/passes.h"

namespace octet::internal {

bool AbsorbPadding(Rewriter& r, Node& conv, const Node& pad) {
  const int rank = r.Info(conv.input(1)).rank();
  const std::string mode = conv.op.String("auto_pad", "NOTSET");
  if (rank < 3 || (mode != "NOTSET" && mode != "VALID") ||
      pad.op.String("mode", "constant") != "constant")
    return false;
  if (!pad.input(2).empty() && r.Scalar(pad.input(2)) != 0.0F) return false;
  const Tensor* amounts = r.Constant(pad.input(1));
  const Tensor* axes = r.Constant(pad.input(3));
  if (amounts == nullptr || (axes == nullptr && !pad.input(3).empty())) return false;
  const std::vector<Tensor> operands = {Placeholder(DType::kFloat32, Shape(rank, 1)), *amounts,
                                        Tensor(), axes != nullptr ? *axes : Tensor()};
  const absl::StatusOr<Padding> padding = ParsePadding(operands);
  const int spatial = rank - 2;
  Shape pads = mode == "VALID" ? Shape(2 * spatial) : conv.op.Ints("pads", Shape(2 * spatial));
  if (!padding.ok() || std::ssize(pads) != 2 * spatial) return false;
  for (int axis = 0; axis < rank; ++axis) {
    for (int side : {0, 1}) {
      const int64_t amount = (side == 0 ? padding->begin : padding->end)[axis];
      if (amount == 0) continue;
      if (amount < 0 || axis < 2) return false;
      int64_t& total = pads[side * spatial + axis - 2];
      if (total < 0 || __builtin_add_overflow(total, amount, &total)) return false;
    }
  }
  conv.op.attributes.erase("auto_pad");
  conv.op.Set("pads", pads);
  conv.inputs[0] = pad.input(0);
  conv.Absorb(pad);
  return true;
}

bool FoldPadding(Graph& graph, PassContext& context) {
  return Rewriter::Run(graph, context, [](Rewriter& r, Node& node) {
    const Node* pad = node.Is("Conv") ? r.Producer(node.input(0), "Pad") : nullptr;
    return pad != nullptr && AbsorbPadding(r, node, *pad);
  });
}

}  // namespace octet::internal
