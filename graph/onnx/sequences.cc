#include "graph/onnx/sequences.h"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>

#include "graph/base/limits.h"
#include "graph/onnx/sequence_writer.h"
#include "graph/passes/renaming.h"

namespace octet::internal {
namespace {

struct Signature {
  std::string_view type;
  bool reads_sequence;  // As its first input.
  size_t least_inputs;
};

constexpr Signature kSignatures[] = {
    {"ConcatFromSequence", true, 1}, {"SequenceAt", true, 2},    {"SequenceConstruct", false, 1},
    {"SequenceEmpty", false, 0},     {"SequenceErase", true, 1}, {"SequenceInsert", true, 2},
    {"SequenceLength", true, 1},     {"SequenceMap", true, 1},   {"SplitToSequence", false, 1},
};

const Signature* FindSignature(std::string_view type) {
  const auto* found = std::ranges::find(kSignatures, type, &Signature::type);
  return found == std::end(kSignatures) ? nullptr : found;
}

absl::StatusOr<std::shared_ptr<Graph>> CopyOfSubgraph(const Node& node, const char* attribute) {
  const Subgraph subgraph = node.op.GraphValue(attribute);
  OCTET_REQUIRE(subgraph != nullptr, "attribute '", attribute, "' is missing");
  return std::make_shared<Graph>(*subgraph);
}

class SequenceLowerer {
 public:
  explicit SequenceLowerer(NamePool& names) : names_(names) {}

  // Leaves the outputs that are sequences to the caller.
  absl::Status LowerNodes(Graph& graph) {
    for (Node& node : TakeNodes(graph)) {
      const std::string description = Describe(node);
      const size_t before = graph.nodes.size();
      OCTET_RETURN_IF_ERROR(WithContext(LowerNode(graph, node), description));
      work_ += static_cast<int64_t>(graph.nodes.size() - before);
      OCTET_REQUIRE(work_ <= kMaxWork,
                    "writing its sequences as tensors passes the limit on nodes");
    }
    return absl::OkStatus();
  }

  // Packs each sequence among the outputs: its data takes its place, and its table follows.
  void FinishSubgraph(Graph& graph) {
    for (const Port& port : std::exchange(graph.outputs, {})) {
      if (const Sequence* sequence = Find(port.name)) {
        const PackedSequence packed = SequenceWriter(graph, names_, port.name).Pack(*sequence);
        graph.outputs.insert(graph.outputs.end(), {Port{packed.data}, Port{packed.table}});
      } else {
        graph.outputs.push_back(port);
      }
    }
    for (Node& node : graph.nodes) CopyCapturedConstants(graph, node, names_);
  }

  // Null for a tensor.
  const Sequence* Find(const std::string& value) const {
    const auto found = sequences_.find(value);
    return found == sequences_.end() ? nullptr : &found->second;
  }

 private:
  // Nodes written, and items of lists kept.
  static constexpr int64_t kMaxWork = 4 * kMaxNodes;

  void Define(const std::string& value, Sequence sequence) {
    if (const auto* listed = std::get_if<ListedSequence>(&sequence))
      work_ += std::ssize(listed->items);
    sequences_[value] = std::move(sequence);
  }

  // The values that stand for one that a subgraph or its node defines.
  Values Receive(const std::string& value, bool is_sequence) {
    if (!is_sequence) return {value};
    const PackedSequence packed{names_.Take(value + "/data"), names_.Take(value + "/table")};
    Define(value, packed);
    return {packed.data, packed.table};
  }

  // `results` are the outputs of its subgraph that the node's stand for.
  void ReceiveOutputs(Node& node, std::span<const Port> results) {
    size_t index = 0;
    for (const std::string& output : std::exchange(node.outputs, {})) {
      const bool is_sequence = Find(results[index++].name) != nullptr;
      for (const std::string& value : Receive(output, is_sequence)) node.outputs.push_back(value);
    }
  }

  absl::Status RequireTensors(const Node& node, size_t first, size_t last = SIZE_MAX) const {
    for (size_t i = first; i < std::min(last, node.inputs.size()); ++i)
      OCTET_REQUIRE(Find(node.inputs[i]) == nullptr, "input ", i, " is a sequence, not a tensor");
    return absl::OkStatus();
  }

  absl::Status LowerNode(Graph& graph, Node& node) {
    SequenceWriter writer(graph, names_, node.name);
    if (const Signature* signature = FindSignature(node.op.type)) {
      for (size_t i = 0; i < signature->least_inputs; ++i)
        OCTET_REQUIRE(!node.input(i).empty(), "input ", i, " is missing");
      OCTET_REQUIRE(!signature->reads_sequence || Find(node.input(0)) != nullptr,
                    "input 0 is a tensor, not a sequence");
      if (node.Is("SequenceMap")) return LowerMap(writer, node);
      OCTET_REQUIRE(node.outputs.size() == 1, "it has more than one output");
      OCTET_RETURN_IF_ERROR(RequireTensors(node, signature->reads_sequence ? 1 : 0));
      return LowerOperator(writer, node);
    }
    if (const Sequence* sequence = node.Is("Identity") ? Find(node.input(0)) : nullptr) {
      Define(node.output(), *sequence);
      return absl::OkStatus();
    }
    OCTET_RETURN_IF_ERROR(RequireTensors(node, 0, node.Is("Loop") ? 2 : SIZE_MAX));
    if (node.Is("If")) OCTET_RETURN_IF_ERROR(LowerIf(node));
    if (node.Is("Loop") || node.Is("Scan")) OCTET_RETURN_IF_ERROR(LowerLoop(writer, node));
    graph.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::Status LowerOperator(SequenceWriter& writer, const Node& node) {
    const Operator& op = node.op;
    const Sequence* sequence = Find(node.input(0));
    const auto give = [&](const std::string& tensor) {
      writer.builder().AddWriting("Identity", {tensor}, node.outputs);
    };
    if (node.Is("SequenceEmpty")) {
      const auto dtype = static_cast<DType>(op.Int("dtype"));
      Define(node.output(),
             ListedSequence{.dtype = dtype == DType::kUndefined ? DType::kFloat32 : dtype});
    } else if (node.Is("SequenceConstruct")) {
      OCTET_REQUIRE(std::ranges::count(node.inputs, "") == 0, "an input is missing");
      Define(node.output(), ListedSequence{node.inputs});
    } else if (node.Is("SplitToSequence")) {
      Define(node.output(), writer.Split(node.input(0), node.input(1), op.Int("axis"),
                                         op.Int("keepdims", 1) != 0));
    } else if (node.Is("SequenceInsert")) {
      Define(node.output(), writer.Insert(*sequence, node.input(1), node.input(2)));
    } else if (node.Is("SequenceErase")) {
      Define(node.output(), writer.Erase(*sequence, node.input(1)));
    } else if (node.Is("SequenceAt")) {
      give(writer.At(*sequence, node.input(1)));
    } else if (node.Is("SequenceLength")) {
      give(writer.Length(*sequence));
    } else {
      OCTET_REQUIRE(op.Has("axis"), "attribute 'axis' is missing");
      give(writer.Join(*sequence, op.Int("axis"), op.Int("new_axis") != 0));
    }
    return absl::OkStatus();
  }

  absl::Status LowerIf(Node& node) {
    std::vector<Port> first;
    for (const char* attribute : {"then_branch", "else_branch"}) {
      OCTET_ASSIGN_OR_RETURN(const auto branch, CopyOfSubgraph(node, attribute));
      OCTET_REQUIRE(branch->outputs.size() == node.outputs.size(), "its ", attribute, " has ",
                    branch->outputs.size(), " outputs where ", node.outputs.size(), " are needed");
      OCTET_RETURN_IF_ERROR(LowerNodes(*branch));
      if (first.empty()) first = branch->outputs;
      for (size_t i = 0; i < first.size(); ++i) {
        OCTET_REQUIRE(
            (Find(first[i].name) == nullptr) == (Find(branch->outputs[i].name) == nullptr),
            "output ", i, " is a sequence in one branch only");
      }
      FinishSubgraph(*branch);
      node.op.Set(attribute, Subgraph(branch));
    }
    ReceiveOutputs(node, first);
    return absl::OkStatus();
  }

  // Only what a Loop carries from trip to trip may be a sequence.
  absl::Status LowerLoop(SequenceWriter& writer, Node& node) {
    OCTET_ASSIGN_OR_RETURN(const auto body, CopyOfSubgraph(node, "body"));
    const bool loop = node.Is("Loop");
    if (loop && node.inputs.size() < 2) node.inputs.resize(2);
    OCTET_REQUIRE(body->inputs.size() == node.inputs.size() &&
                      body->outputs.size() == node.outputs.size() + (loop ? 1 : 0),
                  "the inputs and outputs of its body do not match its own");
    const Values given = std::exchange(node.inputs, {});
    const std::vector<Port> ports = std::exchange(body->inputs, {});
    for (size_t i = 0; i < given.size(); ++i) {
      if (const Sequence* sequence = Find(given[i])) {
        const PackedSequence packed = writer.Pack(*sequence);
        node.inputs.insert(node.inputs.end(), {packed.data, packed.table});
        for (const std::string& value : Receive(ports[i].name, true))
          body->inputs.push_back({value});
      } else {
        node.inputs.push_back(given[i]);
        body->inputs.push_back(ports[i]);
      }
    }
    OCTET_RETURN_IF_ERROR(LowerNodes(*body));
    for (size_t i = 0; i < body->outputs.size(); ++i) {
      const bool carried = loop && i + 1 < given.size() && Find(given[i + 1]) != nullptr;
      OCTET_REQUIRE(carried == (Find(body->outputs[i].name) != nullptr), "output ", i,
                    " of its body must be a ", carried ? "sequence" : "tensor");
    }
    ReceiveOutputs(node, std::span(body->outputs).subspan(loop ? 1 : 0));
    FinishSubgraph(*body);
    node.op.Set("body", Subgraph(body));
    return absl::OkStatus();
  }

  // A Loop that appends each result of the body to its sequence.
  absl::Status LowerMap(SequenceWriter& writer, const Node& node) {
    OCTET_ASSIGN_OR_RETURN(const auto body, CopyOfSubgraph(node, "body"));
    OCTET_REQUIRE(
        body->inputs.size() == node.inputs.size() && body->outputs.size() == node.outputs.size(),
        "the inputs and outputs of its body do not match its own");
    OCTET_RETURN_IF_ERROR(LowerNodes(*body));
    Values empty;
    for (const Port& port : body->outputs) {
      OCTET_REQUIRE(port.dtype != DType::kUndefined && Find(port.name) == nullptr, "output '",
                    port.name, "' of its body must be declared as a tensor");
      const PackedSequence packed = writer.Pack(ListedSequence{.dtype = port.dtype});
      empty.insert(empty.end(), {packed.data, packed.table});
    }
    const auto step = [&](SequenceWriter& inner, const std::string& trip, const Values& carried) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Sequence* sequence = Find(node.inputs[i]);
        inner.builder().AddWriting(
            "Identity", {sequence != nullptr ? inner.At(*sequence, trip) : node.inputs[i]},
            {body->inputs[i].name});
      }
      Graph& graph = inner.builder().graph();
      graph.constants.merge(body->constants);
      graph.nodes.insert(graph.nodes.end(), body->nodes.begin(), body->nodes.end());
      Values next;
      for (size_t i = 0; i < body->outputs.size(); ++i) {
        const PackedSequence packed = inner.Pack(inner.Insert(
            PackedSequence{carried[2 * i], carried[2 * i + 1]}, body->outputs[i].name, ""));
        next.insert(next.end(), {packed.data, packed.table});
      }
      return next;
    };
    const Values results = writer.Repeat(writer.Length(*Find(node.input(0))), empty, step);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty())
        Define(node.outputs[i], PackedSequence{results[2 * i], results[2 * i + 1]});
    }
    return absl::OkStatus();
  }

  NamePool& names_;
  std::unordered_map<std::string, Sequence> sequences_;  // Names are unique across subgraphs.
  int64_t work_ = 0;
};

}  // namespace

bool IsSequenceOperator(std::string_view type) { return FindSignature(type) != nullptr; }

absl::Status LowerSequences(Graph& graph, NamePool& names) {
  bool found = false;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const Node& node : each.nodes) found = found || IsSequenceOperator(node.op.type);
  });
  if (!found) return absl::OkStatus();
  SequenceLowerer lowerer(names);
  OCTET_RETURN_IF_ERROR(lowerer.LowerNodes(graph));
  for (const Port& port : graph.outputs) {
    OCTET_REQUIRE(lowerer.Find(port.name) == nullptr, "output '", port.name,
                  "' is a sequence; join it into a tensor before you export the model");
  }
  lowerer.FinishSubgraph(graph);
  return absl::OkStatus();
}

}  // namespace octet::internal
