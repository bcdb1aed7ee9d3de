// Google Benchmark cases for whole models on random inputs, on one thread and on all.
#include <cstdlib>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "toolkit/evaluate/loaded_model.h"
#include "toolkit/evaluate/random_inputs.h"

namespace octet::internal {
namespace {

absl::Status Measure(benchmark::State& state, const std::string& path, int threads) {
  OCTET_ASSIGN_OR_RETURN(const auto models, LoadModels({path}, threads, Backend::kAuto));
  const LoadedModel& model = models[0];
  OCTET_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs, RandomInputs(model.graph()));
  std::vector<StepProfile> steps;
  OCTET_RETURN_IF_ERROR(model.Run(inputs, {.profile = &steps}).status());
  while (state.KeepRunning()) OCTET_RETURN_IF_ERROR(model.Run(inputs).status());
  double multiply_adds = 0;
  for (const StepProfile& step : steps) multiply_adds += static_cast<double>(step.multiply_adds);
  state.counters["GMAC"] = {multiply_adds / 1e9, benchmark::Counter::kIsIterationInvariantRate};
  return absl::OkStatus();
}

void Register(const std::filesystem::path& path) {
  for (int threads : std::set{1, AvailableCpus()}) {
    const auto measure = [=](benchmark::State& state) {
      const absl::Status status = Measure(state, path, threads);
      if (!status.ok()) state.SkipWithError(std::string(status.message()));
    };
    benchmark::RegisterBenchmark(absl::StrCat(path.stem().string(), "/threads:", threads), measure)
        ->Unit(benchmark::kMillisecond)
        ->UseRealTime();
  }
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const char* user_folder = std::getenv("BUILD_WORKING_DIRECTORY");
  const std::filesystem::path folder = user_folder ? user_folder : "";
  for (int i = 1; i < argc; ++i) octet::internal::Register(folder / argv[i]);
  if (argc == 1) octet::internal::Register("examples/fashion_mnist/model.onnx");
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
