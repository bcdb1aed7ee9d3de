#include "graph/onnx/vendor_attention.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/ir/verifier.h"
#include "graph/onnx/conversion.h"
#include "graph/passes/casts.h"
#include "graph/passes/known_shapes.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

constexpr std::string_view kGroupQueryAttention = "com.microsoft.GroupQueryAttention";

constexpr char kFullCaches[] =
    "each cache must hold exactly the tokens before the new ones, and the attention mask "
    "(seqlens_k) must cover both in every sample; pass caches without unused room or padding";

enum GroupQueryInput {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,  // seqlens_k
  kTotalLength,
  kCosines,
  kSines,
  kPositionIds,
  kScoreBias,
};

// What the layers with the same seqlens_k share.
struct CacheLayout {
  std::vector<std::string> pasts;  // Those that exist before the first layer.
  std::string positions;           // Of the new tokens, once they are made.
};

// Values for the standard Attention, whose keys and values may be merged or split into heads.
struct AttentionOperands {
  std::string query;
  std::string key;
  std::string value;
  std::string mask;
  std::string past_key;
  std::string past_value;
};

// One node's conversion, with what is known of the values before it.
class Site : public Conversion {
 public:
  Site(GraphBuilder& builder, Node& node, const KnownShapes& shapes,
       std::map<std::string, CacheLayout>& layouts)
      : Conversion(builder, node), shapes_(shapes), layouts_(layouts) {}

  ValueInfo Info(const std::string& value) { return shapes_.Of(builder().graph(), value); }
  CacheLayout& Layout() { return layouts_[node.input(kLastPositions)]; }

  absl::StatusOr<int> RankOf(const std::string& value) {
    if (const int rank = Info(value).rank(); rank >= 0) return rank;
    return Unsupported("the rank of '", value,
                       "' cannot be inferred; declare the shapes of the model's inputs");
  }

  std::string Require(const std::string& value, const std::string& conditions,
                      std::string message) {
    return Add({"Require", {{"message", std::move(message)}}}, {value, conditions});
  }

  std::string Reshape(const std::string& value, const Shape& shape) {
    return Add("Reshape", {value, AddInts(shape)});
  }

  std::string SwapHeadsAndTokens(const std::string& value) {
    return Add({"Transpose", {{"perm", Shape{0, 2, 1, 3}}}}, {value});
  }

  // Into three parts: of `sizes`, or equal ones if that is empty.
  std::vector<std::string> Split(const std::string& value, int64_t axis, const Shape& sizes) {
    std::vector<std::string> parts;
    for (const char* role : {"/query", "/key", "/value"})
      parts.push_back(builder().names().Take(node.name + role));
    Operator op("Split", {{"axis", axis}});
    std::vector<std::string> inputs = {value};
    if (sizes.empty()) op.Set("num_outputs", 3);
    if (!sizes.empty()) inputs.push_back(AddInts(sizes));
    builder().AddWriting(std::move(op), std::move(inputs), parts);
    return parts;
  }

  // The node becomes the standard operator, and keeps its outputs.
  void Attend(const AttentionOperands& operands, Operator op) {
    // ONNX Runtime takes a scale of 0 for the default.
    if (node.op.Float("scale") != 0) op.Set("scale", node.op.Float("scale"));
    if (node.outputs.size() == 2) node.outputs.emplace_back();
    for (std::string& output : node.outputs) {
      if (output.empty()) output = builder().names().Take(node.name + "/unused");
    }
    Become(std::move(op), {operands.query, operands.key, operands.value, operands.mask,
                           operands.past_key, operands.past_value});
    while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  }

 private:
  const KnownShapes& shapes_;
  std::map<std::string, CacheLayout>& layouts_;
};

Operator AttentionOf(int64_t query_heads, int64_t key_heads, bool causal) {
  Operator op("Attention", {{"q_num_heads", query_heads}, {"kv_num_heads", key_heads}});
  if (causal) op.Set("is_causal", 1);
  return op;
}

// Whether each key takes part, as [batch, keys]. The mask has the end of each sample's keys, and
// after those it may have their starts.
std::string KeysWithinBounds(Site& c, const std::string& mask, const AttentionOperands& operands) {
  std::string keys = c.AddExtent(operands.key, -2);
  if (!operands.past_key.empty()) keys = c.Add("Add", {keys, c.AddExtent(operands.past_key, -2)});
  const std::string positions = c.AddPositions(keys);
  const std::string batch = c.AddExtent(operands.query, 0);
  const std::string twice = c.Add("Add", {batch, batch});
  const std::string count = c.AddExtent(mask, 0);
  const std::string checked =
      c.Require(c.Add(CastTo(DType::kInt64), {mask}),
                c.Add("Or", {c.Add("Equal", {count, batch}), c.Add("Equal", {count, twice})}),
                "a mask of rank 1 must hold each sample's length, or its end and then its start");
  const std::string zeros =
      c.Add({"ConstantOfShape", {{"value", MakeVector<int64_t>({0})}}}, {batch});
  const std::string bounds =
      c.Add("Unsqueeze", {c.Add({"Concat", {{"axis", 0}}}, {checked, zeros}), c.AddInts({1})});
  const std::string ends = c.Add("Slice", {bounds, c.AddInts({0}), batch});
  const std::string starts = c.Add("Slice", {bounds, batch, twice});
  return c.Add("And",
               {c.Add("Less", {positions, ends}), c.Add("GreaterOrEqual", {positions, starts})});
}

// What to add to the scores. A hidden key's score is lowered, and stays finite.
absl::StatusOr<std::string> ScoreOffsets(Site& c, const std::string& mask, const std::string& bias,
                                         const AttentionOperands& operands) {
  if (mask.empty()) return bias;
  OCTET_ASSIGN_OR_RETURN(const int rank, c.RankOf(mask));
  if (rank < 1 || rank > 3) return Unsupported("a mask of rank ", rank, " is not supported");
  const std::string shown = rank == 1 ? KeysWithinBounds(c, mask, operands)
                                      : c.Add("Greater", {mask, c.AddScalarLike(0, mask)});
  const std::string offsets =
      c.Add("Where", {c.Add("Unsqueeze", {shown, c.AddInts(rank == 3 ? Shape{1} : Shape{1, 2})}),
                      c.AddConstant(MakeScalar(0.0F)),
                      c.AddConstant(MakeScalar(c.node.op.Float("mask_filter_value", -10000)))});
  if (!bias.empty()) return c.Add("Add", {offsets, bias});
  // Once exported, ONNX Runtime wants a row for each query.
  const std::string rows =
      c.Add({"Concat", {{"axis", 0}}}, {c.AddExtent(operands.query, 1), c.AddInts({1})});
  return rank == 3 ? offsets : c.Add("Expand", {offsets, rows});
}

// Attention and QAttention after their projection. Their caches stack keys and values.
absl::Status AttendProjected(Site& c, const std::string& projected, const std::string& mask,
                             const std::string& past, const std::string& bias) {
  const Node node = c.node;
  const Shape sizes = node.op.Ints("qkv_hidden_sizes");
  OCTET_REQUIRE(sizes.empty() || sizes.size() == 3, "qkv_hidden_sizes must hold three sizes");
  const std::vector<std::string> parts = c.Split(projected, -1, sizes);
  AttentionOperands operands{parts[0], parts[1], parts[2]};
  if (!past.empty()) {
    operands.past_key = c.Add("Gather", {past, c.AddConstant(MakeScalar<int64_t>(0))});
    operands.past_value = c.Add("Gather", {past, c.AddConstant(MakeScalar<int64_t>(1))});
  }
  OCTET_ASSIGN_OR_RETURN(operands.mask, ScoreOffsets(c, mask, bias, operands));
  const int64_t heads = node.op.Int("num_heads");
  const bool has_present = node.outputs.size() > 1;
  if (has_present || !past.empty()) c.node.outputs = {node.output(), "", ""};
  c.Attend(operands, AttentionOf(heads, heads, node.op.Int("unidirectional") != 0));
  if (!has_present) return absl::OkStatus();
  const Node attention = c.builder().graph().nodes.emplace_back(c.node);
  const std::string axes = c.AddInts({0});
  c.node = Node(c.builder().names().Take(node.name + "/Concat"), {"Concat", {{"axis", 0}}},
                {c.Add("Unsqueeze", {attention.outputs[1], axes}),
                 c.Add("Unsqueeze", {attention.outputs[2], axes})},
                {node.outputs[1]});
  return absl::OkStatus();
}

// The projection is the layer that flags and reports speak of, so it takes the node's name.
std::string AddProjection(Site& c, Operator op, std::vector<std::string> inputs) {
  std::string output = c.Add(std::move(op), std::move(inputs));
  c.builder().graph().nodes.back().name =
      std::exchange(c.node.name, c.builder().names().Take(c.node.name + "/Attention"));
  return output;
}

absl::Status ConvertAttention(Site& c) {
  const Node node = c.node;
  std::string projected = AddProjection(c, "MatMul", {node.input(0), node.input(1)});
  if (!node.input(2).empty()) projected = c.Add("Add", {projected, node.input(2)});
  return AttendProjected(c, projected, node.input(3), node.input(4), node.input(5));
}

absl::Status ConvertQuantizedAttention(Site& c) {
  const Node node = c.node;
  const std::string sums = AddProjection(
      c, "MatMulInteger", {node.input(0), node.input(1), node.input(6), node.input(7)});
  const std::string scaled = c.Add("Mul", {c.Add(CastTo(DType::kFloat32), {sums}),
                                           c.Add("Mul", {node.input(3), node.input(4)})});
  return AttendProjected(c, c.Add("Add", {scaled, node.input(2)}), node.input(5), node.input(8),
                         "");
}

absl::Status ConvertMultiHeadAttention(Site& c) {
  const Node node = c.node;
  if (node.input(1).empty() || node.input(2).empty())
    return Unsupported("a packed query or key is not supported; give query, key and value");
  AttentionOperands operands{node.input(0), node.input(1), node.input(2), "",
                             node.input(6), node.input(7)};
  const int64_t heads = node.op.Int("num_heads");
  const bool causal = node.op.Int("unidirectional") != 0;
  // Keys and values of rank 4 are a ready cache, which has its bias already.
  const bool ready = c.Info(operands.key).rank() == 4;
  if (!node.input(3).empty()) OCTET_RETURN_IF_ERROR(c.RankOf(operands.key).status());
  if (ready && (causal || !operands.past_key.empty()))
    return Unsupported("a key of rank 4 is not supported with a past or with unidirectional");
  if (const std::string& bias = node.input(3); !bias.empty()) {
    const std::string width = c.AddExtent(operands.query, -1);
    const std::string twice = c.Add("Add", {width, width});
    const auto add_part = [&](std::string& operand, const std::string& from,
                              const std::string& to) {
      operand = c.Add("Add", {operand, c.Add("Slice", {bias, from, to})});
    };
    add_part(operands.query, c.AddInts({0}), width);
    if (!ready) add_part(operands.key, width, twice);
    if (!ready) add_part(operands.value, twice, c.AddInts({INT64_MAX}));
  }
  if (causal) {
    const std::string shape = c.Add("Shape", {operands.key});
    operands.key = c.Add(
        "Reshape",
        {operands.key, c.Require(shape, c.Add("Equal", {shape, c.Add("Shape", {operands.query})}),
                                 "unidirectional attention needs as many keys as queries")});
  }
  OCTET_ASSIGN_OR_RETURN(operands.mask, ScoreOffsets(c, node.input(4), node.input(5), operands));
  if (!ready) {
    c.Attend(operands, AttentionOf(heads, heads, causal));
    return absl::OkStatus();
  }
  operands.query = c.SwapHeadsAndTokens(c.Reshape(operands.query, {0, 0, heads, -1}));
  for (size_t i = 1; i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty())
      c.builder().AddWriting("Identity", {node.input(i)}, {node.outputs[i]});
  }
  c.node.outputs.resize(1);
  c.Attend(operands, "Attention");
  c.Then({"Transpose", {{"perm", Shape{0, 2, 1, 3}}}});
  c.Then("Reshape", {c.AddInts({0, 0, -1})});
  return absl::OkStatus();
}

std::string PastLength(Site& c) {
  return c.node.input(kPastKey).empty() ? c.AddInts({0}) : c.AddExtent(c.node.input(kPastKey), 2);
}

// [batch, tokens]
std::string PositionsFrom(Site& c, const std::string& first, const std::string& x) {
  const std::string tokens = c.AddExtent(x, -2);
  return c.Add("Expand", {c.Add("Add", {c.AddPositions(tokens), first}),
                          c.Add({"Concat", {{"axis", 0}}}, {c.AddExtent(x, 0), tokens})});
}

// ONNX Runtime also takes caches with unused room, and writes each sample's keys at a place of its
// own. The standard operator appends, which is the same only under these conditions.
std::string CachesAreFull(Site& c) {
  const Node& node = c.node;
  std::vector<std::string> lengths = {PastLength(c)};
  for (const std::string& past : c.Layout().pasts) lengths.push_back(c.AddExtent(past, 2));
  const std::string tokens = c.AddExtent(node.input(kQuery), 1);
  const auto as_vector = [&](GroupQueryInput input) {
    return c.Reshape(c.Add(CastTo(DType::kInt64), {node.input(input)}), {-1});
  };
  const std::string total = as_vector(kTotalLength);
  const std::string each = c.Add("Add", {as_vector(kLastPositions), c.AddInts({1})});
  const Operator concat("Concat", {{"axis", 0}});
  const std::string full = c.Add("Equal", {c.Add("Add", {c.Add(concat, lengths), tokens}), total});
  // A first call may be padded on the right, where causal attention never looks.
  const std::string even =
      c.Add("Or", {c.Add("Equal", {each, total}),
                   c.Add("And", {c.Add("Equal", {tokens, total}), c.Add("Less", {each, total})})});
  return c.Add(concat, {full, even});
}

// onnxruntime-genai leaves it open, and nobody could make an empty cache without it.
void DeclareHeadSize(Graph& graph, const AttentionOperands& operands, int64_t depth) {
  for (Port& port : graph.inputs) {
    if ((port.name != operands.past_key && port.name != operands.past_value) || !port.shape ||
        port.shape->size() != 4 || port.shape->back() >= 0)
      continue;
    port.shape->back() = depth;
    if (!port.dimension_names.empty()) port.dimension_names.back().clear();
  }
}

absl::Status ConvertGroupQueryAttention(Site& c) {
  const Node node = c.node;
  const int64_t heads = node.op.Int("num_heads");
  const int64_t key_heads = node.op.Int("kv_num_heads");
  const int64_t window = node.op.Int("local_window_size", -1);
  OCTET_REQUIRE(key_heads > 0 && key_heads <= heads && (window > 0 || window == -1),
                "kv_num_heads must be from 1 to num_heads, and local_window_size positive or -1");
  OCTET_REQUIRE(!node.input(kLastPositions).empty() && !node.input(kTotalLength).empty(),
                "it needs seqlens_k and total_sequence_length");
  if (node.op.Int("smooth_softmax") > 0 || node.op.Int("causal", 1) != 1)
    return Unsupported("smooth_softmax, and a causal other than 1, are not supported");
  AttentionOperands operands{node.input(kQuery),     node.input(kKey),     node.input(kValue),
                             node.input(kScoreBias), node.input(kPastKey), node.input(kPastValue)};
  const bool packed = operands.key.empty() && operands.value.empty();
  const ValueInfo query = c.Info(operands.query);
  const int64_t width = query.rank() == 3 ? query.shape->back() : -1;
  const int64_t depth = width / (packed ? heads + 2 * key_heads : heads);
  if (depth > 0) DeclareHeadSize(c.builder().graph(), operands, depth);
  if (packed && depth > 0) {
    const std::vector<std::string> parts =
        c.Split(operands.query, 2, {heads * depth, key_heads * depth, key_heads * depth});
    std::tie(operands.query, operands.key, operands.value) = std::tie(parts[0], parts[1], parts[2]);
  } else if (packed) {
    const std::vector<std::string> parts =
        c.Split(c.Reshape(operands.query, {0, 0, heads + 2 * key_heads, -1}), 2,
                {heads, key_heads, key_heads});
    operands.query = c.Reshape(parts[0], {0, 0, -1});
    operands.key = c.Reshape(parts[1], {0, 0, -1});
    operands.value = c.Reshape(parts[2], {0, 0, -1});
  }
  CacheLayout& layout = c.Layout();
  const bool first = layout.positions.empty();
  const std::string full = first ? CachesAreFull(c) : "";
  if (first)
    layout.positions =
        c.Require(PositionsFrom(c, PastLength(c), node.input(kQuery)), full, kFullCaches);
  const bool rotates = node.op.Int("do_rotary") != 0;
  const bool given = !node.input(kPositionIds).empty();
  if (first && (!rotates || given)) operands.query = c.Require(operands.query, full, kFullCaches);
  if (rotates) {
    const Shape table = c.Info(node.input(kCosines)).shape.value_or(Shape());
    Operator rotary("RotaryEmbedding", {{"interleaved", node.op.Int("rotary_interleaved")}});
    if (table.size() == 2 && table[1] > 0 && table[1] <= INT32_MAX)
      rotary.Set("rotary_embedding_dim", 2 * table[1]);
    for (auto [operand, count] : {std::pair(&operands.query, heads), {&operands.key, key_heads}}) {
      *operand = c.Add(rotary.Set("num_heads", count),
                       {*operand, node.input(kCosines), node.input(kSines),
                        given ? node.input(kPositionIds) : layout.positions});
    }
  }
  Operator op = AttentionOf(heads, key_heads, true);
  if (window > 0) op.Set("left_window_size", window - 1);
  if (node.op.Float("softcap") > 0) op.Set("softcap", node.op.Float("softcap"));
  c.Attend(operands, std::move(op));
  return absl::OkStatus();
}

absl::Status ConvertRotaryEmbedding(Site& c) {
  const Node node = c.node;
  if (node.op.Float("scale", 1) != 1) return Unsupported("a scale other than 1 is not supported");
  const std::string& x = node.input(0);
  std::string positions = node.input(1);
  OCTET_ASSIGN_OR_RETURN(const int position_rank, c.RankOf(positions));
  // One number is the position of the first token.
  if (position_rank < 2) positions = PositionsFrom(c, c.Reshape(positions, {1}), x);
  Operator op("RotaryEmbedding", {{"interleaved", node.op.Int("interleaved")}});
  for (const char* name : {"num_heads", "rotary_embedding_dim"}) {
    if (node.op.Int(name) != 0) op.Set(name, node.op.Int(name));
  }
  c.Become(op, {x, node.input(2), node.input(3), positions});
  if (op.Has("num_heads")) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const int rank, c.RankOf(x));
  if (rank == 4) return absl::OkStatus();
  // A head is then twice as wide as the tables.
  const Shape table = c.Info(node.input(2)).shape.value_or(Shape());
  const int64_t width = rank == 3 ? c.Info(x).shape->back() : -1;
  if (width > 0 && table.size() == 2 && table[1] > 0) {
    c.node.op.Set("num_heads", width / 2 / table[1]);
    return absl::OkStatus();
  }
  const std::string half = c.AddExtent(node.input(2), 1);
  const std::string shape =
      c.Add({"Concat", {{"axis", 0}}}, {c.AddInts({0, 0, -1}), c.Add("Add", {half, half})});
  c.SetInput(0, c.SwapHeadsAndTokens(c.Add("Reshape", {x, shape})));
  c.Then({"Transpose", {{"perm", Shape{0, 2, 1, 3}}}});
  c.Then("Reshape", {c.AddInts({0, 0, -1})});
  return absl::OkStatus();
}

struct VendorOperator {
  std::string_view type;
  absl::Status (*convert)(Site&);
  size_t inputs;  // Later ones are not supported.
  size_t outputs;
  std::string_view attributes;
  std::string_view switches;  // Attributes that are supported only as 0, each between spaces.
};

constexpr VendorOperator kOperators[] = {
    {"com.microsoft.Attention", ConvertAttention, 6, 2,
     "mask_filter_value:float num_heads:int! qkv_hidden_sizes:ints scale:float unidirectional:int",
     " do_rotary past_present_share_buffer rotary_embedding_dim "},
    {kGroupQueryAttention, ConvertGroupQueryAttention, 11, 3,
     "causal:int do_rotary:int kv_num_heads:int! local_window_size:int num_heads:int! "
     "rotary_interleaved:int scale:float smooth_softmax:int softcap:float",
     " kv_cache_bit_width qk_output sliding_window_cache "},
    {"com.microsoft.MultiHeadAttention", ConvertMultiHeadAttention, 8, 3,
     "mask_filter_value:float num_heads:int! scale:float unidirectional:int"},
    {"com.microsoft.QAttention", ConvertQuantizedAttention, 9, 2,
     "mask_filter_value:float num_heads:int! scale:float unidirectional:int",
     " do_rotary past_present_share_buffer "},
    {"com.microsoft.RotaryEmbedding", ConvertRotaryEmbedding, 4, 1,
     "interleaved:int num_heads:int rotary_embedding_dim:int scale:float", " is_packed_batching "},
};

const VendorOperator* FindOperator(std::string_view type) {
  const auto* found = std::ranges::find(kOperators, type, &VendorOperator::type);
  return found == std::end(kOperators) ? nullptr : found;
}

absl::Status Convert(Site& c, const VendorOperator& vendor) {
  Node& node = c.node;
  std::erase_if(node.op.attributes, [&](const auto& entry) {
    const auto* value = std::get_if<int64_t>(&entry.second);
    const auto* text = std::get_if<std::string>(&entry.second);
    if (text != nullptr) return entry.first.ends_with("_quant_type") && *text == "NONE";
    return value != nullptr && *value == 0 &&
           vendor.switches.find(" " + entry.first + " ") != std::string_view::npos;
  });
  OCTET_RETURN_IF_ERROR(CheckAttributes(node.op, vendor.attributes));
  if (node.inputs.size() > vendor.inputs)
    return Unsupported("input ", node.inputs.size() - 1, " is not supported");
  if (node.outputs.size() > vendor.outputs)
    return Unsupported("output ", node.outputs.size() - 1, " is not supported");
  OCTET_REQUIRE(node.op.Int("num_heads") >= 0 && node.op.Int("num_heads") <= INT32_MAX,
                "num_heads is ", node.op.Int("num_heads"));
  return vendor.convert(c);
}

std::map<std::string, CacheLayout> FindCaches(const Graph& graph) {
  std::set<std::string_view> computed;
  for (const Node& node : graph.nodes) computed.insert(node.outputs.begin(), node.outputs.end());
  std::map<std::string, CacheLayout> layouts;
  for (const Node& node : graph.nodes) {
    const std::string& past = node.input(kPastKey);
    if (node.Is(kGroupQueryAttention) && !past.empty() && !computed.contains(past))
      layouts[node.input(kLastPositions)].pasts.push_back(past);
  }
  return layouts;
}

absl::Status ConvertGraph(Graph& graph, bool outermost, KnownShapes& shapes, NamePool& names) {
  shapes.AddInputs(graph, outermost);
  std::map<std::string, CacheLayout> layouts = FindCaches(graph);
  GraphBuilder builder(graph, names);
  for (Node& node : TakeNodes(graph)) {
    absl::Status status;
    EditSubgraphs(node,
                  [&](Graph& each) { status.Update(ConvertGraph(each, false, shapes, names)); });
    const size_t first_added = graph.nodes.size();
    const std::string description = Describe(node);
    if (const VendorOperator* vendor = FindOperator(node.op.type)) {
      Site site(builder, node, shapes, layouts);
      status.Update(Convert(site, *vendor));
    }
    OCTET_RETURN_IF_ERROR(WithContext(status, description));
    graph.nodes.push_back(std::move(node));
    for (const Node& added : std::span(graph.nodes).subspan(first_added)) {
      OCTET_RETURN_IF_ERROR(WithContext(CheckAgainstDefinition(added), description));
      shapes.AddOutputs(graph, added);
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsVendorAttention(std::string_view type) { return FindOperator(type) != nullptr; }

absl::Status ConvertVendorAttention(Graph& graph, NamePool& names) {
  bool found = false;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const Node& node : each.nodes) found |= IsVendorAttention(node.op.type);
  });
  KnownShapes shapes;
  return found ? ConvertGraph(graph, true, shapes, names) : absl::OkStatus();
}

}  // namespace octet::internal
