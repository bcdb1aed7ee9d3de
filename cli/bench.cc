#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/format.h"
#include "cli/recipe.h"
#include "cli/shared_flags.h"
#include "graph/base/cpu.h"
#include "graph/base/shape.h"

namespace octet::internal {
namespace {

absl::Status AddShape(const std::string& text, std::vector<InputShape>& shapes) {
  const size_t equals = text.rfind('=');
  OCTET_ASSIGN_OR_RETURN(const auto extents,
                         Flags::ParseNumbers(text.substr(equals + 1), true, 0, 1e9));
  shapes.push_back({equals == std::string::npos ? "" : text.substr(0, equals),
                    Shape(extents.begin(), extents.end())});
  return absl::OkStatus();
}

double GmacPerSecond(const StepTiming& step) {
  return step.median_ms > 0 ? static_cast<double>(step.multiply_adds) / step.median_ms / 1e6 : 0;
}

std::string FormatSteps(std::string_view title, const std::vector<StepTiming>& steps) {
  double total = 0;
  for (const StepTiming& step : steps) total += step.median_ms;
  std::vector<std::vector<std::string>> rows = {
      {"ms", "share", "GMAC/s", "type", "operation", "kernel", std::string(title)}};
  for (const StepTiming& step : steps) {
    rows.push_back({absl::StrFormat("%.4f", step.median_ms),
                    FormatPercent(total > 0 ? step.median_ms / total : 0),
                    step.multiply_adds > 0 ? absl::StrFormat("%.1f", GmacPerSecond(step)) : "",
                    step.int8 ? "int8" : "float", step.operation, step.kernel, step.node});
  }
  return FormatTable("rrrllll", rows);
}

// One line per operation and kernel, slowest first, with the number of steps in place of the node.
std::vector<StepTiming> SumByKernel(const std::vector<StepTiming>& steps) {
  std::map<std::tuple<std::string, std::string, bool>, std::vector<const StepTiming*>> groups;
  for (const StepTiming& step : steps)
    groups[{step.operation, step.kernel, step.int8}].push_back(&step);
  std::vector<StepTiming> sums;
  for (const auto& [key, group] : groups) {
    sums.push_back(
        {absl::StrCat(group.size()), group[0]->operation, group[0]->kernel, group[0]->int8});
    for (const StepTiming* step : group) {
      sums.back().multiply_adds += step->multiply_adds;
      sums.back().median_ms += step->median_ms;
    }
  }
  std::ranges::stable_sort(sums, std::greater(), &StepTiming::median_ms);
  return sums;
}

Json StepToJson(const StepTiming& step) {
  return Json::Object({{"node", step.node},
                       {"op", step.operation},
                       {"kernel", step.kernel},
                       {"int8", step.int8},
                       {"median_ms", step.median_ms},
                       {"multiply_adds", step.multiply_adds},
                       {"gmac_per_second", GmacPerSecond(step)}});
}

class BenchCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Texts("MODEL", "FILE", "ONNX files; later ones are compared with the first", models_)
        .required = true;
    AddRecipeFlag(flags, recipe_, [this] { options_ = recipe_.benchmark; });
    flags
        .Add("--shape", "NAME=1x3x224x224", "The shape of a random input; repeatable",
             [this](const std::string& text) { return AddShape(text, options_.shapes); })
        .repeatable = true;
    flags.Range("--seconds", "How long to measure, for all models together (default 3)", seconds_,
                0, 86400);
    flags.Switch("--profile", "Also time each step, and name its kernel", options_.profile);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
    AddDataFlags(flags, options_.data, /*required=*/false);
  }

  absl::StatusOr<Outcome> Run(const ProgressCallback& progress) override {
    options_.progress = progress;
    if (seconds_ >= 0) {
      options_.seconds = seconds_;
      options_.calls = 0;
    }
    if (!options_.shapes.empty()) options_.data.loader = nullptr;
    OCTET_ASSIGN_OR_RETURN(const BenchmarkReport report, FromResult(Benchmark(models_, options_)));
    return Outcome{Text(report), ToJson(report)};
  }

 private:
  std::string Text(const BenchmarkReport& report) const {
    std::string text;
    std::vector<std::vector<std::string>> rows = {{"model", "median", "min", "p99", "calls"}};
    if (models_.size() > 1) rows[0].emplace_back("speed-up (quartiles)");
    for (size_t i = 0; i < models_.size(); ++i) {
      const Timing& timing = report.models[i];
      rows.push_back({models_[i], FormatMilliseconds(timing.median_ms),
                      FormatMilliseconds(timing.min_ms), FormatMilliseconds(timing.p99_ms),
                      absl::StrCat(timing.calls)});
      if (i > 0)
        rows.back().push_back(absl::StrFormat("%.2fx (%.2f to %.2f)", timing.speedup,
                                              timing.speedup_low, timing.speedup_high));
      if (!options_.profile) continue;
      absl::StrAppend(&text, "Steps of ", models_[i], "\n", FormatSteps("node", timing.steps),
                      "\nKernels of ", models_[i], "\n",
                      FormatSteps("steps", SumByKernel(timing.steps)), "\n");
    }
    absl::StrAppend(&text, CpuName(), ", ", report.threads,
                    report.threads == 1 ? " thread" : " threads");
    for (const InputShape& input : report.shapes)
      absl::StrAppend(&text, ", ", input.name, " ", ToString(input.shape));
    return absl::StrCat(text, "\n", FormatTable("lrrrrl", rows));
  }

  Json ToJson(const BenchmarkReport& report) const {
    std::vector<Json> models;
    for (size_t i = 0; i < models_.size(); ++i) {
      const Timing& timing = report.models[i];
      models.push_back(Json::Object({{"path", models_[i]},
                                     {"median_ms", timing.median_ms},
                                     {"min_ms", timing.min_ms},
                                     {"p99_ms", timing.p99_ms},
                                     {"calls", timing.calls},
                                     {"speedup", timing.speedup},
                                     {"speedup_low", timing.speedup_low},
                                     {"speedup_high", timing.speedup_high}}));
      if (options_.profile) models.back().Set("profile", Json::List(timing.steps, StepToJson));
    }
    Json shapes = Json::Object();
    for (const InputShape& input : report.shapes) shapes.Set(input.name, Json::List(input.shape));
    return Json::Object({{"models", Json::List(models)},
                         {"shapes", shapes},
                         {"threads", report.threads},
                         {"cpu", CpuName()}});
  }

  std::vector<std::string> models_;
  Recipe recipe_;
  double seconds_ = -1;  // The flag, which overrides a recipe's number of calls.
  BenchmarkOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace octet::internal
