#include "graph/onnx/blocked_import.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "graph/ir/verifier.h"
#include "graph/onnx/conversion.h"
#include "graph/onnx/nibbles.h"
#include "graph/onnx/stored_matrix.h"
#include "graph/onnx/tensor_reader.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

constexpr std::string_view kMatMulNBits = "com.microsoft.MatMulNBits";
constexpr std::string_view kGatherBlockQuantized = "com.microsoft.GatherBlockQuantized";

// By the addresses of the stored tensors and by how they are read: what is stored once is packed
// once, also where subgraphs share it.
using PackedMatrices = std::map<std::string, BlockedMatrix>;

std::string KeyOf(const Tensor& tensor) {
  return absl::StrCat(absl::Hex(tensor.data()), ":", static_cast<int>(tensor.dtype()),
                      ToString(tensor.shape()));
}

bool IsWideningCast(const Node& node) {
  return node.Is("Cast") && node.op.Int("to") == static_cast<int64_t>(DType::kFloat32);
}

// Works on one graph, which is not verified yet. Stored tensors are freed as they are packed.
class BlockedImporter {
 public:
  BlockedImporter(Graph& graph, NamePool& names, PackedMatrices& packed, bool round_input)
      : graph_(graph), builder_(graph, names), packed_(packed), round_input_(round_input) {}

  absl::Status Run() {
    for (const Port& port : graph_.outputs) ++reads_[port.name];
    for (const Node& node : graph_.nodes) {
      for (const std::string& value : ValuesRead(node)) ++reads_[value];
    }
    for (Node& node : TakeNodes(graph_)) {
      Conversion conversion(builder_, node);
      if (absl::Status status = Convert(conversion); !status.ok())
        return WithContext(status, Describe(node));
      if (node.outputs.size() == 1) positions_[node.output()] = graph_.nodes.size();
      graph_.nodes.push_back(std::move(node));
    }
    std::erase_if(graph_.nodes, [&](const Node& node) { return unread_.contains(node.name); });
    return absl::OkStatus();
  }

 private:
  absl::Status Convert(Conversion& c) {
    const bool vendor = IsBlockedVendorOperator(c.node.op.type);
    if (c.node.outputs.size() != 1) return vendor ? Invalid("it has one output") : absl::OkStatus();
    if (c.node.Is(kMatMulNBits)) return ConvertMatMulNBits(c);
    if (vendor) return ConvertGatherBlockQuantized(c);
    if (c.node.Is("MatMul") || c.node.Is("Gemm")) ConvertProduct(c);
    if (c.node.Is("Gather")) ConvertGather(c);
    if (c.node.Is("Mul")) ConvertGatheredLevels(c, c.node, 1);
    if (c.node.Is("Transpose")) ConvertGatheredColumns(c);
    return absl::OkStatus();
  }

  const Node* Producer(const std::string& value, std::string_view type = "") const {
    const auto found = positions_.find(value);
    if (found == positions_.end()) return nullptr;
    const Node& node = graph_.nodes[found->second];
    return type.empty() || node.Is(type) ? &node : nullptr;
  }

  std::string BeforeCast(const std::string& value) const {
    const Node* node = Producer(value);
    return node != nullptr && IsWideningCast(*node) ? node->input(0) : value;
  }

  // A constant, also behind a Cast from a 16-bit float or a Reshape; otherwise undefined.
  Tensor Stored(const std::string& value) const {
    if (const Tensor* constant = graph_.Constant(value)) return *constant;
    if (const Tensor* narrow = graph_.Constant(BeforeCast(value)))
      return IsFloat(narrow->dtype()) ? *narrow : Tensor();
    const Node* reshape = Producer(value, "Reshape");
    const Tensor* source = reshape != nullptr ? graph_.Constant(reshape->input(0)) : nullptr;
    const Tensor* shape = reshape != nullptr ? graph_.Constant(reshape->input(1)) : nullptr;
    if (source == nullptr || shape == nullptr || IsNibble(source->dtype()) ||
        IsNibble(shape->dtype()))
      return {};
    const auto types = InferOutputs(reshape->op, std::vector{*source, *shape}, 1);
    return types.ok() ? source->Reshaped(types->front().shape()) : Tensor();
  }

  std::optional<StoredMatrix> StoredOperands(const std::string& levels, const std::string& scales,
                                             const std::string& zero_points) const {
    StoredMatrix stored{Stored(levels), Stored(scales), Stored(zero_points)};
    if (!stored.levels.defined() || !stored.scales.defined() ||
        stored.zero_points.defined() == zero_points.empty())
      return std::nullopt;
    return stored;
  }

  BlockedMatrix& Slot(const StoredMatrix& stored, const std::string& reading) {
    return packed_[absl::StrCat(KeyOf(stored.levels), KeyOf(stored.scales),
                                KeyOf(stored.zero_points), reading)];
  }

  const BlockedMatrix* Pack(const Operator& dequantize, const std::optional<StoredMatrix>& stored,
                            int depth_axis) {
    if (!stored || !CheckAttributes(dequantize, FindDefinition(dequantize.type)->attributes).ok())
      return nullptr;
    const int64_t output = dequantize.Int("output_dtype");
    if (output != 0 && !IsFloat(static_cast<DType>(output))) return nullptr;
    const int64_t axis = dequantize.Int("axis", 1);
    // Blocks that are longer than a row all mean the same.
    const int64_t depth = stored->levels.rank() == 2 ? stored->levels.shape()[depth_axis] : 0;
    const int64_t size = std::min(dequantize.Int("block_size"), depth);
    BlockedMatrix& slot =
        Slot(*stored, absl::StrCat(axis < 0 ? axis + 2 : axis, " ", size, " ", depth_axis));
    if (!slot.levels.defined())
      slot = PackDequantized(dequantize, *stored, depth_axis).value_or(BlockedMatrix());
    return slot.levels.defined() ? &slot : nullptr;
  }

  // The matrix that `value` is, if it is dequantized from groups along its `depth_axis`.
  const BlockedMatrix* Dequantized(const std::string& value, int depth_axis) {
    const Node* node = Producer(BeforeCast(value));
    if (node != nullptr && node->Is("Transpose") && node->op.Ints("perm", {1, 0}) == Shape{1, 0}) {
      node = Producer(BeforeCast(node->input(0)));
      depth_axis = 1 - depth_axis;
    }
    if (node == nullptr || !node->Is("DequantizeLinear") || node->inputs.size() > 3) return nullptr;
    return Pack(node->op, StoredOperands(node->input(0), node->input(1), node->input(2)),
                depth_axis);
  }

  // Forgets one read of a value, and with the last one the value itself.
  void Release(const std::string& value) {
    std::vector<std::string> released = {value};
    while (!released.empty()) {
      const std::string each = std::move(released.back());
      released.pop_back();
      if (each.empty() || --reads_[each] != 0) continue;
      graph_.constants.erase(each);
      if (const Node* node = Producer(each)) {
        unread_.insert(node->name);
        released.insert(released.end(), node->inputs.begin(), node->inputs.end());
      }
    }
  }

  // Replaces the node's inputs by `operand` and the matrix.
  void Become(Conversion& c, Operator op, const std::string& operand, const BlockedMatrix& matrix) {
    std::vector<std::string> inputs = {operand};
    ++reads_[operand];
    for (const auto& [tensor, role] : {std::pair(matrix.levels, "/levels"),
                                       {matrix.scales, "/scales"},
                                       {matrix.zero_points, "/zero_points"}}) {
      if (!tensor.defined()) continue;
      std::string& name = names_[KeyOf(tensor)];
      if (name.empty()) name = builder_.Constant(c.node.name + role, tensor);
      inputs.push_back(name);
    }
    for (const std::string& value : c.node.inputs) Release(value);
    op.Set("bits", matrix.bits).Set("depth", matrix.depth);
    c.Become(std::move(op), std::move(inputs));
  }

  void BecomeLinear(Conversion& c, const BlockedMatrix& matrix, bool round_input,
                    const std::string& bias) {
    ++reads_[bias];
    Become(c, {"BlockedLinear", {{"round_input", round_input ? 1 : 0}}}, c.node.input(0), matrix);
    if (!bias.empty()) c.Then("Add", {bias});
  }

  void ConvertProduct(Conversion& c) {
    const Operator& op = c.node.op;
    const OpDefinition& definition = *FindDefinition(op.type);
    if (!CheckAttributes(op, definition.attributes).ok() ||
        std::ssize(c.node.inputs) > definition.max_inputs || op.Int("transA") != 0 ||
        op.Float("alpha", 1) != 1 || op.Float("beta", 1) != 1)
      return;
    if (const BlockedMatrix* matrix = Dequantized(c.node.input(1), op.Int("transB") != 0 ? 1 : 0))
      BecomeLinear(c, *matrix, round_input_, std::string(c.node.input(2)));
  }

  void ConvertGather(Conversion& c) {
    if (c.node.op.Int("axis") != 0 || !CheckAttributes(c.node.op, "axis:int").ok() ||
        c.node.inputs.size() != 2)
      return;
    if (const BlockedMatrix* matrix = Dequantized(c.node.input(0), 1))
      Become(c, "BlockedGather", c.node.input(1), *matrix);
  }

  // The table that `value` is gathered from and cast, if that is by `indices`; otherwise "".
  std::string GatheredTable(const std::string& value, const std::string& indices,
                            int depth_axis) const {
    const Node* gather = Producer(BeforeCast(value), "Gather");
    const bool suits = gather != nullptr && BeforeCast(value) != value &&
                       gather->op.Int("axis") == 1 - depth_axis && gather->input(1) == indices;
    return suits ? gather->input(0) : "";
  }

  // The size of the groups if `groups` holds the group of each of `depth` columns; otherwise 0.
  int64_t GroupSizeOf(const std::string& groups, int64_t depth) const {
    const Tensor* numbers = graph_.Constant(groups);
    if (numbers == nullptr || numbers->dtype() != DType::kInt64 || numbers->shape() != Shape{depth})
      return 0;
    const int64_t size = std::ranges::count(numbers->values<int64_t>(), 0);
    for (int64_t i = 0; i < depth && size > 0; ++i) {
      if (numbers->data<int64_t>()[i] != i / size) return 0;
    }
    return size;
  }

  // `product` may end export's (levels - zero points) * scales on the entries of an 8-bit table.
  void ConvertGatheredLevels(Conversion& c, const Node& product, int depth_axis) {
    const Node* difference = Producer(product.input(0), "Sub");
    const std::string& levels = (difference != nullptr ? *difference : product).input(0);
    const Node* first = Producer(BeforeCast(levels), "Gather");
    const Node* scales = Producer(product.input(1), "Gather");
    if (first == nullptr || scales == nullptr) return;
    const std::string& indices = first->input(1);
    const auto spread_table = [&](const std::string& value) {
      const Node* spread = Producer(value, "Gather");
      const bool suits = spread != nullptr && spread->op.Int("axis") == -depth_axis &&
                         spread->input(1) == scales->input(1);
      return suits ? GatheredTable(spread->input(0), indices, depth_axis) : "";
    };
    const std::string zero_points = difference != nullptr ? spread_table(difference->input(1)) : "";
    const auto stored = StoredOperands(GatheredTable(levels, indices, depth_axis),
                                       spread_table(product.input(1)), zero_points);
    if (!stored || stored->levels.rank() != 2 || stored->scales.rank() != 2 ||
        stored->scales.shape()[1 - depth_axis] != stored->levels.shape()[1 - depth_axis] ||
        (difference != nullptr && zero_points.empty()))
      return;
    const int64_t size = GroupSizeOf(scales->input(1), stored->levels.shape()[depth_axis]);
    const Operator dequantize("DequantizeLinear", {{"axis", depth_axis}, {"block_size", size}});
    if (const BlockedMatrix* matrix = size > 0 ? Pack(dequantize, stored, depth_axis) : nullptr)
      Become(c, "BlockedGather", indices, *matrix);
  }

  // A table that a product reads too has its entries in columns, so their axis then moves last.
  void ConvertGatheredColumns(Conversion& c) {
    const Node* product = Producer(c.node.input(0), "Mul");
    const Shape order = c.node.op.Ints("perm");
    if (product == nullptr || order.empty()) return;
    for (size_t i = 0; i < order.size(); ++i) {
      if (order[i] != static_cast<int64_t>((i + 1) % order.size())) return;
    }
    ConvertGatheredLevels(c, *product, 0);
  }

  absl::StatusOr<BlockedMatrix> PackVendor(
      const Node& node, size_t levels,
      absl::StatusOr<BlockedMatrix> (*pack)(const Operator&, const StoredMatrix&)) {
    const auto stored = StoredOperands(node.input(levels), node.input(2), node.input(3));
    if (!stored) return Unsupported("its weights, scales and zero points must be constants");
    BlockedMatrix& slot =
        Slot(*stored, absl::StrCat(node.op.type, node.op.Int("bits", 4), " ", node.op.Int("N"), " ",
                                   node.op.Int("K"), " ", node.op.Int("block_size"), " ",
                                   node.op.Int("gather_axis"), " ", node.op.Int("quantize_axis")));
    if (!slot.levels.defined()) {
      OCTET_ASSIGN_OR_RETURN(slot, pack(node.op, *stored));
    }
    return slot;
  }

  absl::Status ConvertMatMulNBits(Conversion& c) {
    constexpr int64_t kInt8Accuracy = 4;
    OCTET_RETURN_IF_ERROR(
        CheckAttributes(c.node.op, "K:int! N:int! accuracy_level:int bits:int block_size:int!"));
    if (!c.node.input(4).empty() || c.node.inputs.size() > 6)
      return Unsupported(
          "g_idx is not supported; quantize the model without reordering its groups");
    OCTET_ASSIGN_OR_RETURN(const BlockedMatrix matrix, PackVendor(c.node, 1, PackMatMulNBits));
    BecomeLinear(c, matrix, c.node.op.Int("accuracy_level") == kInt8Accuracy,
                 std::string(c.node.input(5)));
    return absl::OkStatus();
  }

  absl::Status ConvertGatherBlockQuantized(Conversion& c) {
    OCTET_RETURN_IF_ERROR(
        CheckAttributes(c.node.op, "bits:int block_size:int gather_axis:int quantize_axis:int"));
    OCTET_REQUIRE(c.node.inputs.size() <= 4, "it has at most 4 inputs");
    OCTET_ASSIGN_OR_RETURN(const BlockedMatrix matrix,
                           PackVendor(c.node, 0, PackGatherBlockQuantized));
    Become(c, "BlockedGather", c.node.input(1), matrix);
    return absl::OkStatus();
  }

  Graph& graph_;
  GraphBuilder builder_;
  PackedMatrices& packed_;
  bool round_input_;
  std::unordered_map<std::string, int> reads_;
  std::unordered_map<std::string, size_t> positions_;   // Of the nodes with one output, by that.
  std::unordered_map<std::string, std::string> names_;  // Of the packed tensors, by their keys.
  std::unordered_set<std::string> unread_;              // Nodes.
};

DType ByteTypeOf(DType nibble) { return nibble == kInt4 ? DType::kInt8 : DType::kUint8; }

// A QuantizeLinear to 4 bits gives bytes, which a Clip bounds.
absl::Status WidenNibbleReader(Conversion& c) {
  for (const auto& [name, attribute] : c.node.op.attributes) {
    if (const auto* tensor = std::get_if<Tensor>(&attribute))
      OCTET_RETURN_IF_ERROR(ReadElementType(static_cast<int64_t>(tensor->dtype())).status());
  }
  const auto type_of = [&](const std::string& value) {
    return c.Constant(value) != nullptr ? c.Constant(value)->dtype() : DType::kUndefined;
  };
  for (const std::string& value : c.node.inputs) {
    if (IsNibble(type_of(value)) && !c.node.Is("Cast") && !c.node.Is("Gather") &&
        !c.node.Is("QuantizeLinear") && !c.node.op.type.ends_with("DequantizeLinear"))
      return ReadElementType(static_cast<int64_t>(type_of(value))).status();
  }
  if (!c.node.Is("QuantizeLinear")) return absl::OkStatus();
  const auto named = static_cast<DType>(c.node.op.Int("output_dtype"));
  const DType dtype = IsNibble(named) ? named : type_of(c.node.input(2));
  if (!IsNibble(dtype)) return absl::OkStatus();
  if (IsNibble(named)) c.node.op.Set("output_dtype", static_cast<int64_t>(ByteTypeOf(dtype)));
  const auto bound = [&](int level) {
    return c.AddConstant(Cast(MakeScalar(dtype == kInt4 ? level - 8 : level), ByteTypeOf(dtype)));
  };
  c.Then("Clip", {bound(0), bound(15)});
  return absl::OkStatus();
}

absl::Status WidenNibbleConstants(Graph& graph) {
  for (auto& [name, value] : graph.constants) {
    if (!IsNibble(value.dtype())) continue;
    Tensor bytes = Tensor::Uninitialized(ByteTypeOf(value.dtype()), value.shape());
    for (int64_t i = 0; i < bytes.size(); ++i)
      bytes.data<uint8_t>()[i] = static_cast<uint8_t>(IntegerAt(value, i));
    value = std::move(bytes);
  }
  return absl::OkStatus();
}

// Most models have none, and are spared the copies of their subgraphs.
bool MayHaveBlockedWeights(const Graph& graph) {
  const auto is_nibbles = [](const auto& entry) { return IsNibble(entry.second.dtype()); };
  const auto is_sign = [](const Node& node) {
    return node.op.Has("block_size") || node.op.Has("output_dtype") ||
           IsBlockedVendorOperator(node.op.type) ||
           std::ranges::any_of(node.op.attributes, [](const auto& entry) {
             const auto* tensor = std::get_if<Tensor>(&entry.second);
             return tensor != nullptr && IsNibble(tensor->dtype());
           });
  };
  bool found = false;
  ForEachGraph(graph, [&](const Graph& each) {
    found |=
        std::ranges::any_of(each.constants, is_nibbles) || std::ranges::any_of(each.nodes, is_sign);
  });
  return found;
}

}  // namespace

bool IsBlockedVendorOperator(std::string_view type) {
  return type == kMatMulNBits || type == kGatherBlockQuantized;
}

absl::Status ImportBlockedWeights(Graph& graph, NamePool& names) {
  const auto mark = graph.metadata.extract(kRoundInputKey);
  if (mark.empty() && !MayHaveBlockedWeights(graph)) return absl::OkStatus();
  const bool round_input = !mark.empty() && mark.mapped() == "1";
  PackedMatrices packed;
  OCTET_RETURN_IF_ERROR(EditEachGraph(
      graph, [&](Graph& each) { return BlockedImporter(each, names, packed, round_input).Run(); }));
  OCTET_RETURN_IF_ERROR(ConvertNodes(graph, names, WidenNibbleReader));
  return EditEachGraph(graph, WidenNibbleConstants);
}

}  // namespace octet::internal
