#include "quant/weight_only/weight_only.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "graph/base/cpu.h"
#include "graph/ir/builder.h"
#include "graph/passes/dead_code.h"
#include "graph/passes/renaming.h"
#include "kernels/parallel.h"
#include "quant/algorithms/calibration.h"
#include "quant/qdq/matching.h"
#include "quant/weight_only/group_rounding.h"
#include "quant/weight_only/segments.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastDepth = 16;

struct Choice {
  const Layer* layer;
  std::string reason;  // Why it stays float.
  int bits = 8;
  std::optional<Scheme> scheme;
  size_t matrix = 0;
};

// The weights of one or more layers.
struct Matrix {
  FloatMatrix weights;
  std::vector<const Choice*> readers;
  std::optional<RoundedMatrix> rounded;

  // Where the readers' wishes differ, the more precise one wins.
  GroupFormat Format(int64_t group_size) const {
    GroupFormat format{4, group_size, true};
    for (const Choice* reader : readers) format.bits = std::max(format.bits, reader->bits);
    for (const Choice* reader : readers) {
      format.symmetric &= reader->scheme ? reader->scheme == Scheme::kSymmetric : format.bits == 8;
    }
    return format;
  }

  // Rounding that suits one input would harm a table, or a layer with another input. Readers in
  // subgraphs are, as a rule, one layer in several branches.
  bool SuitsFeedback() const {
    return std::ranges::all_of(readers, [&](const Choice* reader) {
      return reader->layer->kind == Layer::kLinear &&
             (reader->layer->is_nested || readers.size() == 1);
    });
  }
};

FloatMatrix WeightsOf(const Layer& layer) {
  return {layer.weights, layer.kind == Layer::kLinear && layer.node().op.Int("transB") == 0};
}

std::string ObstacleOf(const Layer& layer) {
  if (layer.kind != Layer::kLinear && layer.kind != Layer::kEmbedding)
    return "weight-only quantization is for linear layers and tables";
  if (!layer.obstacle.empty()) return layer.obstacle;
  const Operator& op = layer.node().op;
  if (op.Float("alpha", 1) != 1 || op.Float("beta", 1) != 1) return "it has an alpha or a beta";
  return WeightsOf(layer).depth() < kLeastDepth ? "its rows are shorter than any group" : "";
}

// The same for a matrix and for its transposed copy.
uint64_t HashOf(const FloatMatrix& matrix) {
  const Shape& stored = matrix.values.shape();
  const auto* value = matrix.values.data<float>();
  uint64_t sum = 0;
  for (int64_t i = 0; i < stored[0]; ++i) {
    for (int64_t j = 0; j < stored[1]; ++j) {
      const uint64_t place = matrix.transposed ? j * stored[0] + i : i * stored[1] + j;
      uint64_t mixed = (place << 32 ^ std::bit_cast<uint32_t>(*value++)) * 0x9e3779b97f4a7c15;
      mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
      sum += mixed ^ mixed >> 32;
    }
  }
  return sum;
}

class WeightQuantizer {
 public:
  WeightQuantizer(Graph graph, const QuantSettings& settings, const Workspace& workspace)
      : model_(std::move(graph), {}), settings_(settings), workspace_(workspace) {}

  absl::Status Choose() {
    FindSmallTiedTables();
    std::vector<const Layer*> layers = model_.layers();
    for (const Layer& table : small_tables_) layers.push_back(&table);
    for (const Layer* layer : layers) {
      choices_.push_back({.layer = layer,
                          .reason = ObstacleOf(*layer),
                          .bits = layer->kind == Layer::kEmbedding ? 8 : settings_.weight_bits});
    }
    for (const NodeRule& rule : settings_.rules) OCTET_RETURN_IF_ERROR(Apply(rule));
    for (const std::string& match : settings_.keep_float) {
      OCTET_REQUIRE(!match.empty(),
                    "--keep-float needs a node name, operator type or regular expression");
      OCTET_RETURN_IF_ERROR(WithContext(Apply({match, Precision::kFloat32}), "--keep-float"));
    }
    std::map<std::tuple<int64_t, int64_t, uint64_t>, size_t> known;
    for (Choice& choice : choices_) {
      if (!choice.reason.empty()) continue;
      const FloatMatrix weights = WeightsOf(*choice.layer);
      const auto [entry, added] =
          known.try_emplace({weights.rows(), weights.depth(), HashOf(weights)}, matrices_.size());
      if (added) matrices_.push_back({weights});
      choice.matrix = entry->second;
      matrices_[choice.matrix].readers.push_back(&choice);
    }
    return absl::OkStatus();
  }

  absl::Status RoundWithData(const Dataset& data, int64_t segment_bytes) {
    OCTET_ASSIGN_OR_RETURN(const Samples all,
                           Samples::List(data, model_.graph().inputs, workspace_));
    OCTET_ASSIGN_OR_RETURN(samples_, SamplesToUse(all));
    std::vector<const Layer*> layers;
    std::multimap<std::string, Matrix*> by_input;
    for (const Choice& choice : choices_) {
      if (!choice.reason.empty() || !matrices_[choice.matrix].SuitsFeedback()) continue;
      layers.push_back(choice.layer);
      by_input.emplace(choice.layer->input(), &matrices_[choice.matrix]);
    }
    const auto round = [&](const std::string& input, const InputMoments& moments) {
      std::vector<Feedback> feedback;
      int64_t columns = 0;
      for (const Triangle& block : moments.blocks) {
        feedback.push_back(PrepareFeedback(block, columns, moments, {}, false));
        columns += block.size();
      }
      for (auto [entry, end] = by_input.equal_range(input); entry != end; ++entry) {
        if (entry->second->weights.depth() == columns) Round(*entry->second, feedback);
      }
    };
    return VisitMomentsBySegment(model_.graph(), layers, all.Subset(0, samples_), segment_bytes,
                                 workspace_, round);
  }

  absl::StatusOr<QuantizedModel> Finish() {
    int64_t done = 0;
    for (Matrix& matrix : matrices_) {
      Round(matrix, {});
      OCTET_RETURN_IF_ERROR(workspace_.Report("Rounding weights", ++done, std::ssize(matrices_)));
    }
    QuantizedModel result{model_.graph(), Report()};
    std::map<std::string, size_t> by_node;
    for (const Choice& choice : choices_) {
      if (choice.reason.empty()) by_node[choice.layer->name()] = choice.matrix;
    }
    NamePool names(result.graph);
    OCTET_RETURN_IF_ERROR(EditEachGraph(result.graph, [&](Graph& graph) {
      Rewrite(graph, by_node, names);
      return absl::OkStatus();
    }));
    return result;
  }

 private:
  // A table that is too small to count as a layer is still stored once if a layer is tied to it.
  void FindSmallTiedTables() {
    for (const Scope& scope : model_.scopes()) {
      for (const Node& node : scope.graph().nodes) {
        const Tensor* table = node.Is("Gather") ? scope.graph().Constant(node.input(0)) : nullptr;
        if (table == nullptr || table->rank() != 2 || table->dtype() != DType::kFloat32 ||
            node.op.Int("axis") != 0 ||
            std::ranges::count(scope.layers, node.name, &Layer::name) > 0)
          continue;
        const auto is_tied = [&](const Layer& layer) {
          return layer.kind == Layer::kLinear && ObstacleOf(layer).empty() &&
                 table->shape() == Shape{layer.output_channels(), layer.input_channels()} &&
                 HashOf(WeightsOf(layer)) == HashOf({*table});
        };
        if (std::ranges::any_of(scope.layers, is_tied))
          small_tables_.push_back(
              {Layer::kEmbedding, &scope.graph(), {.nodes = {&node}}, "", *table});
      }
    }
  }

  absl::Status Apply(const NodeRule& rule) {
    std::vector<const Node*> nodes;
    if (!rule.match.empty()) {
      OCTET_ASSIGN_OR_RETURN(nodes, MatchNodes(model_.graph(), rule.match));
    }
    const auto is_matched = [&](const Node* node) { return std::ranges::count(nodes, node) > 0; };
    for (Choice& choice : choices_) {
      if (!rule.match.empty() && std::ranges::none_of(choice.layer->group.nodes, is_matched))
        continue;
      if (rule.precision == Precision::kFloat32) choice.reason = "it was asked to stay float";
      if (rule.precision == Precision::kWeightOnly) choice.reason = ObstacleOf(*choice.layer);
      choice.bits = rule.weight.bits.value_or(choice.bits);
      if (rule.weight.scheme) choice.scheme = rule.weight.scheme;
    }
    return absl::OkStatus();
  }

  // The values between two segments are kept for all of them, which bounds their number.
  absl::StatusOr<int64_t> SamplesToUse(const Samples& all) const {
    constexpr int64_t kTokens = 16384;
    constexpr int64_t kTokensOfOtherSamples = 128;
    int64_t tokens_left = settings_.effort == Effort::kBest ? 4 * kTokens : kTokens;
    int64_t count = 0;
    const auto take = [&](const Batch& call, const Sample&) {
      if (tokens_left <= 0) return absl::CancelledError();
      const bool text =
          !call.inputs.empty() && call.inputs[0].rank() == 2 && !IsFloat(call.inputs[0].dtype());
      tokens_left -= text ? call.inputs[0].size() : kTokensOfOtherSamples;
      ++count;
      return absl::OkStatus();
    };
    if (const absl::Status status = all.ForEachInHashOrder(take); tokens_left > 0)
      OCTET_RETURN_IF_ERROR(status);
    return count;
  }

  void Round(Matrix& matrix, std::span<const Feedback> feedback) const {
    if (!matrix.rounded)
      matrix.rounded = RoundInGroups(matrix.weights, matrix.Format(settings_.group_size), feedback);
  }

  QuantizeReport Report() const {
    QuantizeReport report{.samples = samples_};
    double all = 0;
    double quantized = 0;
    for (const Choice& choice : choices_) {
      LayerReport& layer = report.layers.emplace_back();
      ReportLayer(*choice.layer, layer);
      layer.reason = choice.reason;
      all += static_cast<double>(layer.multiply_adds);
      if (!choice.reason.empty()) continue;
      const RoundedMatrix& rounded = *matrices_[choice.matrix].rounded;
      quantized += static_cast<double>(layer.multiply_adds);
      layer.precision = Precision::kWeightOnly;
      layer.weight_bits = rounded.matrix.bits;
      if (std::isfinite(rounded.sqnr_db)) layer.weight_sqnr_db = rounded.sqnr_db;
    }
    report.int8_mac_share = all > 0 ? quantized / all : 0;
    if (matrices_.empty())
      report.warnings.emplace_back(
          "no layer was quantized, so the model computes in float as before");
    return report;
  }

  void Rewrite(Graph& graph, const std::map<std::string, size_t>& by_node, NamePool& names) const {
    GraphBuilder builder(graph, names);
    std::map<size_t, std::vector<std::string>> constants;
    for (Node& node : TakeNodes(graph)) {
      const auto found = by_node.find(node.name);
      if (found == by_node.end()) {
        graph.nodes.push_back(std::move(node));
        continue;
      }
      const BlockedMatrix& matrix = matrices_[found->second].rounded->matrix;
      std::vector<std::string>& stored = constants[found->second];
      if (stored.empty()) {
        for (const Tensor& tensor : {matrix.levels, matrix.scales, matrix.zero_points}) {
          if (tensor.defined()) stored.push_back(builder.Constant(node.name + "/packed", tensor));
        }
      }
      const bool gathers = node.Is("Gather");
      const std::string bias = node.input(2);
      node.inputs = {node.input(gathers ? 1 : 0)};
      node.inputs.insert(node.inputs.end(), stored.begin(), stored.end());
      node.op =
          gathers ? Operator("BlockedGather") : Operator("BlockedLinear", {{"round_input", 1}});
      node.op.Set("bits", matrix.bits).Set("depth", matrix.depth);
      const std::string output = node.output();
      if (!bias.empty()) node.outputs = {names.Take(node.name + "/product")};
      const std::string product = graph.nodes.emplace_back(std::move(node)).output();
      if (!bias.empty()) builder.AddWriting("Add", {product, bias}, {output});
    }
    RemoveDeadCode(graph);
  }

  const FloatModel model_;
  const QuantSettings& settings_;
  const Workspace& workspace_;
  std::vector<Layer> small_tables_;
  std::vector<Choice> choices_;
  std::vector<Matrix> matrices_;
  int64_t samples_ = 0;
};

}  // namespace

absl::StatusOr<QuantizedModel> QuantizeWeightsOnly(Graph graph, const Dataset* data,
                                                   const QuantSettings& settings,
                                                   const Workspace& workspace,
                                                   int64_t segment_bytes) {
  OCTET_RETURN_IF_ERROR(CheckSettings(settings));
  OCTET_RETURN_IF_ERROR(RefuseIfQuantized(graph));
  const ThreadScope threads(workspace.threads > 0 ? workspace.threads : AvailableCpus());
  WeightQuantizer quantizer(std::move(graph), settings, workspace);
  OCTET_RETURN_IF_ERROR(quantizer.Choose());
  if (data != nullptr && settings.effort != Effort::kFast)
    OCTET_RETURN_IF_ERROR(quantizer.RoundWithData(*data, segment_bytes));
  return quantizer.Finish();
}

}  // namespace octet::internal
