#include "octet/inspect.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/command.h"
#include "cli/figures.h"
#include "cli/flag_sets.h"
#include "cli/format.h"

namespace octet::internal {
namespace {

constexpr size_t kLongestMetadataShown = 200;

std::string FormatWeights(const std::vector<WeightInfo>& weights) {
  std::vector<std::vector<std::string>> rows = {{"operation", "weights", "non-zero", "zero",
                                                 "sparsity", "deviation", "mean", "magnitude",
                                                 "name", "node"}};
  const auto add_row = [&rows](const std::string& title, const std::string& type,
                               WeightCount count) -> auto& {
    rows.push_back({title, type, absl::StrCat(count.values - count.zeros),
                    absl::StrCat(count.zeros), FormatPercent(count.sparsity())});
    return rows.back();
  };
  for (const WeightInfo& weight : weights) {
    auto& row =
        add_row(weight.operation, FormatType({"", weight.dtype, weight.shape}), CountOf(weight));
    for (double figure : {weight.standard_deviation, weight.mean, weight.mean_magnitude})
      row.push_back(absl::StrFormat("%.3g", figure));
    row.insert(row.end(), {weight.name, weight.node});
  }
  add_row("total", "", WeightTotals(weights).all).resize(rows[0].size());
  return FormatTable("llrrrrrrll", rows);
}

std::string FormatWorstLayers(const std::vector<LayerError>& layers) {
  if (layers.empty()) return "";
  const auto cell = [](std::optional<double> decibels) {
    return decibels ? FormatDecibels(*decibels) : "-";
  };
  std::vector<std::vector<std::string>> rows = {{"output", "input", "weights", "layer"}};
  for (const LayerError& layer : layers)
    rows.push_back({cell(layer.output_sqnr_db), cell(layer.input_sqnr_db),
                    cell(layer.weight_sqnr_db), layer.node});
  return "\nWorst layers, by SQNR (output: the model's, with only that layer in int8)\n" +
         FormatTable("rrrl", rows);
}

std::string Summary(const ModelInfo& info) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [title, ports] : {std::pair{"input", &info.inputs}, {"output", &info.outputs}}) {
    for (const TensorInfo& port : *ports)
      rows.push_back({title, absl::StrCat(port.name, " ", FormatType(port))});
  }
  rows.push_back({"operators", absl::StrJoin(info.operators, ", ", absl::PairFormatter(" "))});
  const WeightTotals totals(info.weights);
  rows.push_back(
      {"weights", absl::StrCat(totals.all.values, " in ", info.weights.size(),
                               " tensors; all constants take ", FormatBytes(info.constant_bytes))});
  for (const auto& [type, count] : totals.by_type) {
    rows.push_back(
        {"precision", absl::StrCat(type, ": ",
                                   FormatPercent(static_cast<double>(count) /
                                                 std::max<int64_t>(totals.all.values, 1)),
                                   " of the weights")});
  }
  rows.push_back({"sparsity", FormatPercent(totals.all.sparsity()) + " of the weights are zero"});
  for (const auto& [key, value] : info.metadata) {
    rows.push_back(
        {"metadata",
         absl::StrCat(key, ": ",
                      absl::StrReplaceAll(value.substr(0, kLongestMetadataShown), {{"\n", " "}}),
                      value.size() > kLongestMetadataShown ? "..." : "")});
  }
  return FormatTable("ll", rows) + FormatWorstLayers(info.worst_layers);
}

class InspectCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Switch("--layers", "Also list each layer's weights, with their sparsity", layers_);
    flags.Text("MODEL", "FILE", "An ONNX file, or a YAML recipe", path_, Flags::kRequired);
    flags.Switch("--show-recipe", "Print the recipe that the model records, resolved",
                 show_recipe_);
    AddThreadsFlag(flags, threads_);
  }

  void Run(const Console& console) override {
    if (show_recipe_ || IsRecipeFile(path_)) {
      const Recipe recipe = Must(LoadRecipe(path_));
      console.show({recipe.resolved, RecipeJson(path_, recipe), recipe.notes});
      return;
    }
    const ModelInfo info = Must(Inspect(path_));
    std::string text =
        absl::StrCat(path_, " (", FormatBytes(ModelBytes(path_)), ")\n", Summary(info));
    if (layers_) absl::StrAppend(&text, "\n", FormatWeights(info.weights));
    console.show({text, InspectJson(path_, info)});
  }

 private:
  std::string path_;
  bool layers_ = false;
  bool show_recipe_ = false;
  int threads_ = 0;  // Scripts pass it to every command.
};

}  // namespace

std::unique_ptr<Command> MakeInspectCommand() { return std::make_unique<InspectCommand>(); }

}  // namespace octet::internal
