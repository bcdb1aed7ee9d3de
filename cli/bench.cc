#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "cli/command.h"
#include "cli/figures.h"
#include "cli/flag_sets.h"
#include "cli/format.h"

namespace octet::internal {
namespace {

void AddShape(const std::string& text, std::vector<InputShape>& shapes) {
  const size_t equals = text.rfind('=');
  const auto extents = Flags::ParseNumbers(text.substr(equals + 1), true, 0, 1e9);
  shapes.push_back({equals == std::string::npos ? "" : text.substr(0, equals),
                    Shape(extents.begin(), extents.end())});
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

class BenchCommand final : public Command {
 public:
  void DeclareFlags(Flags& flags) override {
    flags.Texts("MODEL", "FILE", "ONNX files; later ones are compared with the first", models_,
                Flags::kOneOrMore);
    AddRecipeFlag(flags, recipe_, [this] { options_ = recipe_.benchmark; });
    flags.Add(
        "--shape", "NAME=1x3x224x224", "The shape of a random input; repeatable",
        [this](const std::string& text) { AddShape(text, options_.shapes); }, Flags::kRepeatable);
    flags.Add("--seconds", "X", "How long to measure, for all models together (default 3)",
              [this](const std::string& text) {
                options_.seconds = Flags::ParseNumber(text, false, 0, 86400);
                options_.calls = 0;  // A recipe's.
              });
    flags.Switch("--profile", "Also time each step, and name its kernel", options_.profile);
    AddThreadsFlag(flags, options_.threads);
    AddBackendFlag(flags, options_.backend);
    AddDataFlags(flags, options_.data, /*required=*/false);
  }

  void Supply(const Supplies& supplies) override { UseSamples(supplies.data, options_.data); }

  void Run(const Console& console) override {
    options_.progress = console.progress;
    if (!options_.shapes.empty()) options_.data.loader.reset();
    const BenchmarkReport report = Must(Benchmark(models_, options_));
    console.show({Text(report), BenchJson(models_, report, options_.profile)});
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
    absl::StrAppend(&text, report.cpu, ", ", report.threads,
                    report.threads == 1 ? " thread" : " threads");
    for (const InputShape& input : report.shapes)
      absl::StrAppend(&text, ", ", input.name, " ", FormatShape(input.shape));
    return absl::StrCat(text, "\n", FormatTable("lrrrrl", rows));
  }

  std::vector<std::string> models_;
  Recipe recipe_;
  BenchmarkOptions options_;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace octet::internal
