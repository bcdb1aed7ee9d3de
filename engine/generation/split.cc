#include "engine/generation/split.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/builder.h"
#include "graph/passes/known_shapes.h"

namespace octet::internal {
namespace {

using Values = std::unordered_set<std::string_view>;

bool AnyIn(const std::vector<std::string>& names, const Values& values) {
  return std::ranges::any_of(names, [&](const std::string& name) { return values.contains(name); });
}

bool AllIn(const std::vector<std::string>& names, const Values& values) {
  return std::ranges::all_of(
      names, [&](const std::string& name) { return name.empty() || values.contains(name); });
}

void Insert(const std::vector<std::string>& names, Values& values) {
  for (const std::string& name : names) {
    if (!name.empty()) values.insert(name);
  }
}

class Splitter {
 public:
  Splitter(const GraphIndex& index, Split& split)
      : index_(index), graph_(split.graph), split_(split) {
    split.is_cache.resize(graph_.inputs.size());
    split.in_core.resize(graph_.nodes.size());
    split.is_computed.resize(graph_.nodes.size());
    for (const AttentionSite& site : split.sites) {
      for (const Node* node : site.nodes) site_of_[node] = &site;
      for (const CacheRoute* route : {&site.keys, &site.values})
        split.is_cache[route->input] = true;
      Insert(parameters_.emplace_back(site.Parameters()), needed_);
    }
  }

  bool Run() {
    if (!MarkComputed()) return false;
    FindWhatGrows();
    return MakeCore() && MarkComputed();
  }

 private:
  // Marks the nodes whose data the values in `needed_` follow from. False if one is attention.
  bool MarkComputed() {
    for (size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node& node = graph_.nodes[i];
      if (!AnyIn(node.outputs, needed_)) continue;
      if (site_of_.contains(&node)) return false;
      split_.is_computed[i] = true;
      Insert(node.inputs, ReadsShapeOnly(node) ? measured_ : needed_);
    }
    return true;
  }

  // Which values follow from the length of the cache: see `grows_`. Nothing here is trusted, since
  // every call checks that the core's inputs keep their shapes.
  void FindWhatGrows() {
    const KnownShapes shapes(graph_);
    Values light;  // Those that cost little without a plan.
    for (const auto& [name, constant] : graph_.constants)
      shape_known_.insert(*light.insert(name).first);
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const std::string& name = graph_.inputs[i].name;
      if (!split_.is_cache[i]) light.insert(name);
      if (split_.is_cache[i] ||
          ((needed_.contains(name) || measured_.contains(name)) && !IsLookedUp(name)))
        grows_.insert(name);
    }
    for (const Node& node : graph_.nodes) {
      if (const auto site = site_of_.find(&node); site != site_of_.end()) {
        Insert(node.outputs, grows_);
        grows_.erase(site->second->last().output());
        continue;
      }
      const bool from_shapes = ReadsShapeOnly(node) || AllIn(node.inputs, shape_known_);
      if (from_shapes) Insert(node.outputs, shape_known_);
      const DType dtype = shapes.Of(graph_, node.output()).dtype;
      const bool decodes_weights = graph_.Constant(node.input(0)) != nullptr &&
                                   (node.Is("DequantizeLinear") || node.Is("Cast"));
      const bool small = from_shapes || (dtype != DType::kUndefined && !IsFloat(dtype)) ||
                         (node.Is("Gather") && grows_.contains(node.input(0)));
      if (!split_.is_computed[index_.PositionOf(node)] && !ReadsShapeOnly(node) &&
          (!small || decodes_weights || !AllIn(node.inputs, light)))
        continue;
      Insert(node.outputs, light);
      if (AnyIn(node.inputs, grows_)) Insert(node.outputs, grows_);
    }
  }

  // Whether an input indexes a table, as token ids do.
  bool IsLookedUp(const std::string& input) const {
    return std::ranges::any_of(index_.Consumers(input), [&](const Node* reader) {
      return reader->Is("BlockedGather") || (reader->Is("Gather") && reader->input(1) == input);
    });
  }

  const Node& AddAttention(const AttentionSite& site, const std::string& calls) {
    const Node& last = site.last();
    Operator op("CachedAttention", {{"call", &site - split_.sites.data()}});
    for (const char* heads : {"q_num_heads", "kv_num_heads"}) op.Set(heads, last.op.Int(heads));
    return split_.attentions.emplace_back(
        last.name, op, std::vector{site.query, calls, site.keys.fresh, site.values.fresh},
        std::vector{last.output()});
  }

  bool MakeCore() {
    StageSource& core = split_.core;
    const std::string calls = NamePool(graph_).Take("attention calls");
    Values outputs;
    Values read;
    Values shaping;  // Those whose data decides a shape.
    for (const Port& port : graph_.outputs) {
      const Node* producer = index_.Producer(port.name);
      if (!outputs.insert(port.name).second) return false;
      if (site_of_.contains(producer) && grows_.contains(port.name)) continue;
      read.insert(port.name);
      core.outputs.push_back(port.name);
    }
    for (size_t i = graph_.nodes.size(); i-- > 0;) {
      const Node* node = &graph_.nodes[i];
      const auto site = site_of_.find(node);
      if (site != site_of_.end() && node == &site->second->last()) {
        // Even if nothing reads its result, it appends to the cache.
        if (!read.contains(node->output())) return false;
        node = &AddAttention(*site->second, calls);
      } else if (!AnyIn(node->outputs, read) || AnyIn(node->outputs, grows_)) {
        continue;
      }
      split_.in_core[i] = true;
      core.nodes.push_back(node);
      Insert(node->inputs, read);
    }
    std::ranges::reverse(core.nodes);
    for (const Node& node : graph_.nodes) {
      const OpDefinition& definition = *FindDefinition(node.op.type);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const std::string& input = node.inputs[i];
        if (input.empty() || !definition.NeedsValueOf(i)) continue;
        needed_.insert(input);
        if (!split_.in_core[index_.PositionOf(node)]) continue;
        if (!shape_known_.contains(input) && !grows_.contains(input)) return false;
        shaping.insert(input);
      }
    }
    for (auto node = core.nodes.rbegin(); node != core.nodes.rend(); ++node) {
      if (AnyIn((*node)->outputs, shaping) && !ReadsShapeOnly(**node))
        Insert((*node)->inputs, shaping);
    }
    return DeclareInputs(read, shaping, calls);
  }

  bool DeclareInputs(const Values& read, const Values& shaping, const std::string& calls) {
    StageSource& core = split_.core;
    const auto add = [&](const std::string& value) {
      core.inputs.push_back(value);
      core.is_static.push_back(shaping.contains(value));
    };
    for (const auto& [name, constant] : graph_.constants) {
      if (read.contains(name)) core.constants.emplace_back(name, &constant);
    }
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const std::string& name = graph_.inputs[i].name;
      if (!read.contains(name)) continue;
      if (split_.is_cache[i]) return false;
      add(name);
    }
    for (const Node& node : graph_.nodes) {
      for (const std::string& value : node.outputs) {
        if (read.contains(value) && grows_.contains(value))
          add(std::string(*needed_.insert(value).first));
      }
    }
    add(calls);
    return true;
  }

  const GraphIndex& index_;
  const Graph& graph_;
  Split& split_;
  std::unordered_map<const Node*, const AttentionSite*> site_of_;
  std::deque<std::vector<std::string>> parameters_;  // Names that `needed_` points to.
  Values needed_;       // Their data must be known before the core runs.
  Values measured_;     // Their shapes must.
  Values shape_known_;  // They follow from constants and shapes.
  // The caches, the inputs that masks are made of, and the light values that follow from those.
  Values grows_;
};

}  // namespace

std::unique_ptr<const Split> Split::Of(const Graph& graph) {
  const auto is_plannable = [](const Node& node) {
    const OpDefinition& definition = *FindDefinition(node.op.type);
    return definition.infer != nullptr && (definition.traits & OpDefinition::kRandom) == 0;
  };
  if (!std::ranges::all_of(graph.nodes, is_plannable)) return nullptr;
  const GraphIndex index(graph);
  auto split = std::make_unique<Split>(Split{graph, FindAttentionSites(index)});
  return !split->sites.empty() && Splitter(index, *split).Run() ? std::move(split) : nullptr;
}

}  // namespace octet::internal
