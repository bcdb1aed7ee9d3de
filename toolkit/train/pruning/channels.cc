#include "toolkit/train/pruning/channels.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "engine/session.h"
#include "kernels/portable/random.h"
#include "quant/comparison/fidelity.h"
#include "toolkit/train/objective.h"
#include "toolkit/train/pruning/channel_choice.h"
#include "toolkit/train/pruning/harm.h"
#include "toolkit/train/pruning/moments.h"

namespace octet::internal {
namespace {

constexpr int64_t kBlockSize = 2304;

class ChannelPruner {
 public:
  explicit ChannelPruner(Graph graph)
      : graph_(std::move(graph)), variables_(TakeVariables(graph_)) {}

  // Finds the units, and gives the layers that read them biases.
  absl::Status Prepare(const PruneRule& rule, std::span<const std::string> frozen,
                       const Batch& example) {
    OCTET_RETURN_IF_ERROR(variables_.Freeze(frozen));
    OCTET_RETURN_IF_ERROR(Map(rule, example));
    std::vector<Variable*> weights;
    for (const ChannelMap::Layer& layer : map_.layers) {
      if (std::ranges::any_of(layer.inputs, [&](int unit) { return map_.groups[unit] >= 0; }))
        weights.push_back(WeightOf(layer.node));
    }
    readers_ = FindPrunableLayers(weights, /*with_biases=*/true, graph_, variables_);
    OCTET_RETURN_IF_ERROR(Map(rule, example));
    const double most = RemovedWork(map_, FewestUnits(map_));
    OCTET_REQUIRE(
        rule.target_sparsity <= most,
        absl::StrFormat(
            "removing channels can save at most %.1f%% of the multiply-adds, not %.1f%%",
            std::floor(1000 * most) / 10, 100 * rule.target_sparsity),
        ": a layer keeps a quarter of its channels, at least 8, and all that reach an output or a "
        "normalization across channels; lower --sparsity, or prune single weights");
    return absl::OkStatus();
  }

  // Zeroes what the layers read of the channels that go.
  absl::StatusOr<std::vector<bool>> Choose(double share, const Dataset& data,
                                           const Workspace& workspace) {
    OCTET_ASSIGN_OR_RETURN(const Samples samples, Samples::List(data, graph_.inputs, workspace));
    OCTET_ASSIGN_OR_RETURN(
        const std::vector<InputMoments> moments,
        MeasureInputs(Whole(), readers_, kBlockSize, SamplesToFit(samples), workspace));
    std::vector<std::vector<float>> rates(readers_.size());
    std::ranges::transform(readers_, rates.begin(), EvenRates);
    ChannelChoice trial = NewChoice(moments, rates);
    trial.HalveGroups();
    std::vector<TrialChange> changes;
    for (size_t i = 0; i < readers_.size(); ++i) {
      OCTET_RETURN_IF_ERROR(
          workspace.Report("Trying layers", std::ssize(changes), std::ssize(readers_)));
      changes.push_back(
          {FitWithoutChannels(readers_[i], moments[i], InputsOf(readers_[i]), trial.kept()),
           trial.readers()[i].costs.row_costs()});
    }
    OCTET_ASSIGN_OR_RETURN(
        rates, MeasureHarm({graph_, variables_, samples, workspace}, readers_, moments, changes));

    ChannelChoice choice = NewChoice(moments, rates);
    choice.RemoveWork(share);
    for (int64_t i = 0; const PrunableLayer& reader : readers_) {
      OCTET_RETURN_IF_ERROR(workspace.Report("Pruning", i, std::ssize(readers_)));
      reader.Replace(FitWithoutChannels(reader, moments[i], InputsOf(reader), choice.kept()),
                     moments[i].means, variables_);
      ++i;
    }
    return choice.kept();
  }

  const ChannelMap& map() const { return map_; }
  Graph Whole() const { return WithVariables(graph_, variables_, Snapshot::kLatest); }

 private:
  Variable* WeightOf(const std::string& layer) {
    return variables_.Find(std::ranges::find(graph_.nodes, layer, &Node::name)->input(1));
  }

  const Units& InputsOf(const PrunableLayer& reader) const {
    return std::ranges::find(map_.layers, reader.node.name, &ChannelMap::Layer::node)->inputs;
  }

  absl::Status Map(const PruneRule& rule, const Batch& example) {
    std::set<std::string> fixed;
    for (const Node& node : graph_.nodes) {
      const Variable* weight = IsLayer(node) ? variables_.Find(node.input(1)) : nullptr;
      if (weight != nullptr && (!weight->learned || weight->readers > 1)) fixed.insert(node.name);
    }
    OCTET_ASSIGN_OR_RETURN(map_, MapChannels(Whole(), PlaceholdersOf(example), fixed));
    OCTET_ASSIGN_OR_RETURN(const std::vector<Variable*> named, variables_.Match(rule.names));
    for (const ChannelMap::Layer& layer : map_.layers) {
      if (!layer.writes || rule.names.empty() ||
          std::ranges::count(named, WeightOf(layer.node)) > 0)
        continue;
      for (const int unit : layer.outputs) map_.groups[unit] = -1;
    }
    return absl::OkStatus();
  }

  // Each row counts alike, whatever its size.
  static std::vector<float> EvenRates(const PrunableLayer& layer) {
    const Tensor rows = layer.ToRows(layer.weight->value);
    std::vector<float> rates(layer.rows);
    for (int64_t row = 0; row < layer.rows; ++row) {
      const std::span<const float> own =
          rows.values<float>().subspan(row * layer.columns(), layer.columns());
      rates[row] = static_cast<float>(
          1 / std::max(std::inner_product(own.begin(), own.end(), own.begin(), 0.0) * layer.rows,
                       1e-20));
    }
    return rates;
  }

  ChannelChoice NewChoice(std::span<const InputMoments> moments,
                          std::span<const std::vector<float>> rates) const {
    std::vector<ChannelReader> readers;
    readers.reserve(readers_.size());
    for (size_t i = 0; i < readers_.size(); ++i)
      readers.push_back({InputsOf(readers_[i]), {readers_[i], moments[i], rates[i]}});
    return {map_, std::move(readers)};
  }

  Graph graph_;
  Variables variables_;
  ChannelMap map_;
  std::vector<PrunableLayer> readers_;
};

// A graph may compute with the number of its channels, which no rule for an operator shows.
absl::Status CheckAreAlike(const Graph& zeroed, const Graph& narrowed, const Batch& example,
                           int threads) {
  constexpr double kLeastSqnr = 40;
  constexpr std::string_view kRemedy =
      "; name the layers to prune with --prune, or prune single weights";
  std::vector<std::vector<Tensor>> outputs;
  for (const Graph* graph : {&zeroed, &narrowed}) {
    OCTET_ASSIGN_OR_RETURN(const auto session, Session::Create(*graph, {.threads = threads}));
    RestartRandomDraws(0);
    auto result = session->Run(example.inputs);
    OCTET_REQUIRE(result.ok(),
                  "the model depends on the number of its channels: ", result.status().message(),
                  kRemedy);
    outputs.push_back(*std::move(result));
  }
  for (size_t i = 0; i < zeroed.outputs.size(); ++i) {
    Fidelity fidelity;
    fidelity.Add(outputs[0][i], outputs[1][i]);
    OCTET_REQUIRE(!IsFloat(outputs[0][i].dtype()) || fidelity.sqnr_db() >= kLeastSqnr, "output '",
                  zeroed.outputs[i].name, "' depends on the number of the model's channels",
                  kRemedy);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NarrowedModel> PruneChannels(Graph graph, const PruneRule& rule,
                                            std::span<const std::string> frozen,
                                            const Batch& example, const Dataset& data,
                                            const Tensor& kept, const Workspace& workspace) {
  ChannelPruner pruner(std::move(graph));
  OCTET_RETURN_IF_ERROR(pruner.Prepare(rule, frozen, example));
  const ChannelMap& map = pruner.map();
  std::vector<bool> chosen;
  if (kept.defined()) {
    for (const int64_t flag : ToInts(kept)) chosen.push_back(flag != 0);
    OCTET_REQUIRE(chosen.size() == map.groups.size() && chosen[0],
                  "the checkpoint's channels are not this model's; train from the start");
  } else {
    OCTET_ASSIGN_OR_RETURN(chosen, pruner.Choose(rule.target_sparsity, data, workspace));
  }
  const Graph zeroed = pruner.Whole();
  OCTET_ASSIGN_OR_RETURN(Graph narrowed, RemoveChannels(zeroed, map, chosen));
  if (!kept.defined())
    OCTET_RETURN_IF_ERROR(CheckAreAlike(zeroed, narrowed, example, workspace.threads));
  return NarrowedModel{
      std::move(narrowed),
      Cast(MakeVector(std::vector<uint8_t>(chosen.begin(), chosen.end())), DType::kBool),
      RemovedWork(map, chosen)};
}

}  // namespace octet::internal
