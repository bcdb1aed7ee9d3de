#include "engine/generation/decoder.h"

#include <algorithm>
#include <chrono>
#include <unordered_map>

#include "engine/generation/cache.h"
#include "engine/generation/rim.h"
#include "engine/generation/tensor_pool.h"
#include "engine/plan_cache.h"
#include "graph/passes/dead_code.h"
#include "graph/passes/passes.h"
#include "kernels/threads/fork_guard.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

// A boolean graph input, with one of its values.
struct Choice {
  size_t input;
  bool value;
};

bool MayBeCache(const Port& port) {
  return port.dtype == DType::kFloat32 && port.shape && port.shape->size() == 4 &&
         (*port.shape)[2] < 0;
}

std::optional<size_t> FindSwitch(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!node.Is("If")) continue;
    const auto port = std::ranges::find(graph.inputs, node.input(0), &Port::name);
    if (port != graph.inputs.end() && port->dtype == DType::kBool)
      return port - graph.inputs.begin();
  }
  return std::nullopt;
}

Graph WithBranchTaken(Graph graph, Choice choice) {
  PassContext context(graph);
  const std::string condition = context.names.Take("condition");
  graph.constants[condition] = MakeScalar(choice.value);
  for (Node& node : graph.nodes) {
    if (node.Is("If") && node.input(0) == graph.inputs[choice.input].name)
      node.inputs[0] = condition;
  }
  InlineConstantBranches(graph, context);
  RemoveIdentities(graph, context);
  RemoveOutputIdentities(graph, context);
  RemoveDeadCode(graph);
  return graph;
}

void WarnOfCopies(const SessionOptions& options) {
  if (!options.log) return;
  options.log(true,
              "the attention over its caches has no kernel in this form or on this CPU, so each "
              "call is planned anew and copies them");
}

// A node fails far from the cause if a caller's caches do not belong together, so that is named
// too.
absl::Status WithUnequalCaches(const absl::Status& failure, const Split& split,
                               std::span<const Tensor> inputs) {
  const CacheRoute* first = nullptr;
  for (const AttentionSite& site : split.sites) {
    if (site.keys.fresh.empty()) continue;
    if (first == nullptr) first = &site.keys;
    for (const CacheRoute* route : {&site.keys, &site.values}) {
      const Tensor& cache = inputs[route->input];
      const Tensor& other = inputs[first->input];
      if (cache.shape()[0] == other.shape()[0] && cache.shape()[2] == other.shape()[2]) continue;
      return WithContext(failure, absl::StrCat("cache '", route->past, "' is ", Describe(cache),
                                               ", but '", first->past, "' is ", Describe(other),
                                               "; pass the caches that one call gave"));
    }
  }
  return failure;
}

}  // namespace

struct Decoder::Impl {
  Impl(std::unique_ptr<const Graph> own_graph, std::unique_ptr<const Split> parts,
       std::optional<Choice> taken, Environment& shared)
      : branch(std::move(own_graph)),
        split(std::move(parts)),
        choice(taken),
        environment(shared),
        loops(*TransformerLoopsOf(shared.options.isa)),
        plans(split->core, shared),
        rims(std::max(shared.options.max_cached_plans, 1)) {
    const std::vector<Port>& outputs = split->graph.outputs;
    for (size_t i = 0; i < outputs.size(); ++i) output_of[outputs[i].name] = i;
  }

  // One run's arguments and results.
  struct Call {
    std::span<const Tensor> inputs;
    const RunOptions& options;
    std::span<Cache* const> caches;
    std::vector<Tensor> outputs;

    Cache* CacheOf(const CacheRoute& route) const {
      return caches.empty() ? nullptr : caches[route.input];
    }
    Tensor Target(size_t output, const Tensor& type) const {
      const Tensor target = options.outputs.empty() ? Tensor() : options.outputs[output];
      return target.dtype() == type.dtype() && target.shape() == type.shape() ? target : Tensor();
    }
  };

  absl::StatusOr<Rim::Results> RunRim(std::span<const Tensor> inputs,
                                      std::shared_ptr<const Rim>& rim) {
    {
      const ForkGuard guard;
      rim = rims.Find([&](const std::shared_ptr<const Rim>& each) { return each->Suits(inputs); });
    }
    if (rim != nullptr) {
      if (std::optional<Rim::Results> results = rim->Replay(inputs)) return *std::move(results);
    }
    absl::StatusOr<Rim> recorded = Rim::Record(*split, inputs);
    if (!recorded.ok()) return WithUnequalCaches(recorded.status(), *split, inputs);
    rim = std::make_shared<const Rim>(*std::move(recorded));
    if (environment.options.log) environment.options.log(false, "recorded the masks and positions");
    std::optional<Rim::Results> results = rim->Replay(inputs);
    if (!results) return absl::InternalError("the masks and positions came out differently twice");
    const ForkGuard guard;
    rims.Add(rim, rim, [](const auto&) { return false; });
    return *std::move(results);
  }

  // Finds the memory of one cache, whose type with the new positions is `whole`.
  absl::StatusOr<CacheOperand> Bind(Call& call, const CacheRoute& route, const Tensor& whole,
                                    bool keys, bool halves) const {
    const bool grows = !route.fresh.empty();
    Tensor* const present =
        route.present.empty() ? nullptr : &call.outputs[output_of.at(route.present)];
    if (Cache* const cache = call.CacheOf(route)) {
      if (grows) OCTET_RETURN_IF_ERROR(cache->CheckRoom(whole));
      if (present != nullptr) *present = Placeholder(whole.dtype(), whole.shape());
      const Shape& shape = whole.shape();
      OCTET_ASSIGN_OR_RETURN(
          float* const packed,
          cache->Packed({&loops, keys, shape[0] * shape[1], shape[3], halves}, grows));
      return CacheOperand{packed};
    }
    const Tensor& past = call.inputs[route.input];
    if (present != nullptr) {
      *present = call.Target(present - call.outputs.data(), whole);
      if (!present->defined()) *present = pool.Take(whole);
      if (!grows) CastInto(past, *present);
    }
    return CacheOperand{nullptr, past.data<float>(), grows ? present->data<float>() : nullptr};
  }

  absl::StatusOr<std::vector<AttentionCall>> BindSites(Call& call, const Rim& rim,
                                                       const Rim::Results& results,
                                                       Arena& workspace) const {
    int64_t floats = 0;
    for (const std::optional<AttentionSetup>& setup : results.setups) {
      const Shape& values = setup->values.shape();
      floats = std::max(floats, AttentionWorkspace(loops, setup->query.batch * setup->query.heads,
                                                   setup->query.length, values[2], values[3]));
    }
    OCTET_ASSIGN_OR_RETURN(std::byte* const memory, workspace.Reserve(floats * sizeof(float)));
    std::vector<AttentionCall> table;
    table.reserve(split->sites.size());
    for (const AttentionSite& site : split->sites) {
      const AttentionSetup& setup = *results.setups[rim.SetupOf(table.size())];
      AttentionCall& entry = table.emplace_back(setup.call);
      entry.halves = site.halves;
      entry.workspace = reinterpret_cast<float*>(memory);
      OCTET_ASSIGN_OR_RETURN(entry.keys, Bind(call, site.keys, setup.keys, true, entry.halves));
      OCTET_ASSIGN_OR_RETURN(entry.values,
                             Bind(call, site.values, setup.values, false, entry.halves));
    }
    return table;
  }

  absl::Status RunCore(Call& call, const std::vector<Tensor>& inputs) {
    OCTET_ASSIGN_OR_RETURN(const auto plan, plans.Get(inputs));
    std::vector<Tensor> results;
    for (const Tensor& type : plan->outputs) {
      const size_t index = output_of.at(split->core.outputs[results.size()]);
      Tensor& output = call.outputs[index] = call.Target(index, type);
      if (!output.defined()) output = Tensor::Uninitialized(type.dtype(), type.shape());
      results.push_back(output);
    }
    return plan->Run(inputs, results, *environment.arenas.Take(), call.options);
  }

  bool IsChosen(const Call& call) const {
    return !choice || (call.inputs[choice->input].size() == 1 &&
                       (*call.inputs[choice->input].data<uint8_t>() != 0) == choice->value);
  }

  // Whether each of a stream's caches belongs to a site, and is fed by what that site makes of it.
  bool CanKeepInPlace(const Call& call) const {
    size_t kept = 0;
    for (const AttentionSite& site : split->sites) {
      for (const CacheRoute* route : {&site.keys, &site.values}) {
        const Cache* const cache = call.CacheOf(*route);
        if (cache != nullptr && cache->axis() == 2 &&
            (route->present.empty() || output_of.at(route->present) == cache->feeder()))
          ++kept;
      }
    }
    return kept + std::ranges::count(call.caches, nullptr) == call.caches.size();
  }

  const std::unique_ptr<const Graph> branch;  // Null if the graph is the session's.
  const std::unique_ptr<const Split> split;
  const std::optional<Choice> choice;
  Environment& environment;
  const TransformerLoops& loops;
  PlanCache plans;
  RecentlyUsed<std::shared_ptr<const Rim>, Rim> rims;
  ArenaPool workspaces;
  TensorPool pool;
  std::unordered_map<std::string_view, size_t> output_of;
};

Decoder::Decoder(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Decoder::~Decoder() = default;

std::vector<std::unique_ptr<const Decoder>> Decoder::Find(const Graph& graph,
                                                          Environment& environment) {
  std::vector<std::unique_ptr<const Decoder>> decoders;
  const SessionOptions& options = environment.options;
  if (options.reference || !options.taps.empty()) return decoders;
  const auto add = [&](std::optional<Choice> choice) {
    auto branch = choice ? std::make_unique<const Graph>(WithBranchTaken(graph, *choice)) : nullptr;
    if (auto split = Split::Of(choice ? *branch : graph)) {
      decoders.emplace_back(new Decoder(
          std::make_unique<Impl>(std::move(branch), std::move(split), choice, environment)));
    }
  };
  if (std::ranges::any_of(graph.inputs, MayBeCache) && TransformerLoopsOf(options.isa) != nullptr) {
    if (const std::optional<size_t> input = FindSwitch(graph)) {
      add(Choice{*input, true});
      add(Choice{*input, false});
    } else {
      add(std::nullopt);
    }
  }
  const auto is_past = [](const Port& port) { return port.name.starts_with("past_key_values."); };
  if (decoders.empty() && std::ranges::any_of(graph.inputs, is_past)) WarnOfCopies(options);
  return decoders;
}

absl::StatusOr<std::optional<std::vector<Tensor>>> Decoder::Run(
    std::span<const Tensor> inputs, const RunOptions& options,
    std::span<Cache* const> caches) const {
  Impl::Call call{inputs, options, caches, std::vector<Tensor>(impl_->split->graph.outputs.size())};
  if (!impl_->IsChosen(call)) return std::nullopt;
  OCTET_RETURN_IF_ERROR(options.CheckCancel());
  const auto start = std::chrono::steady_clock::now();
  std::shared_ptr<const Rim> rim;
  OCTET_ASSIGN_OR_RETURN(Rim::Results results, impl_->RunRim(inputs, rim));
  if (!std::ranges::all_of(results.setups, [](const auto& setup) { return setup.has_value(); }) ||
      !impl_->CanKeepInPlace(call)) {
    WarnOfCopies(impl_->environment.options);
    return std::nullopt;
  }
  const ArenaPool::Lease workspace = impl_->workspaces.Take();
  OCTET_ASSIGN_OR_RETURN(std::vector<AttentionCall> table,
                         impl_->BindSites(call, *rim, results, *workspace));
  results.core_inputs.emplace_back(DType::kUint8, Shape{std::ssize(table), sizeof(AttentionCall)},
                                   table.data());
  if (options.profile != nullptr) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    options.profile->push_back(
        {.node = "masks", .op = "Masks", .kernel = "portable:masks", .seconds = elapsed.count()});
  }
  OCTET_RETURN_IF_ERROR(impl_->RunCore(call, results.core_inputs));
  return std::move(call.outputs);
}

}  // namespace octet::internal
