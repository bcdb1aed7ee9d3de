// The public functions that only pass their arguments on.
#include "engine/api/boundary.h"
#include "graph/onnx/nibbles.h"
#include "graph/passes/precision.h"
#include "octet/recipe.h"
#include "toolkit/api/file_job.h"
#include "toolkit/api/ranks.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/images/preprocessing.h"
#include "toolkit/data/inputs.h"
#include "toolkit/data/metrics/metric.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/recipe/recipe.h"

namespace octet {

using internal::AtBoundary;

Result<Evaluation> Evaluate(const std::vector<std::string>& model_paths, const Data& data,
                            const EvaluateOptions& options) {
  EvaluateOptions own = options;
  return internal::ResultOfTeam(own.distributed, own.threads,
                                [&] { return internal::EvaluateFiles(model_paths, data, own); });
}

Result<void> CheckMetricName(const std::string& name) {
  return AtBoundary([&] { return internal::FindMetric(name).status(); });
}

Result<BenchmarkReport> Benchmark(const std::vector<std::string>& model_paths,
                                  const BenchmarkOptions& options) {
  const internal::TeamScope alone;
  return AtBoundary([&] { return internal::BenchmarkFiles(model_paths, options); });
}

Result<ModelInfo> Inspect(const std::string& model_path) {
  return AtBoundary([&] { return internal::InspectFile(model_path); });
}

int64_t ModelBytes(const std::string& model_path) {
  const Result<int64_t> bytes =
      AtBoundary([&] { return absl::StatusOr<int64_t>(internal::BytesOfModel(model_path)); });
  return bytes ? *bytes : 0;
}

std::string_view DTypeName(DType dtype) {
  return dtype == internal::kUint4 ? "uint4" : internal::Name(dtype);
}

Result<Recipe> LoadRecipe(const std::string& path) {
  return AtBoundary([&] { return internal::ReadRecipe(path); });
}

Result<Tensor> PrepareImage(std::string_view file_bytes, const TensorInfo& input,
                            const Preprocessing& preprocessing) {
  return AtBoundary([&]() -> absl::StatusOr<Tensor> {
    const internal::Port port{input.name, input.dtype, input.shape};
    OCTET_ASSIGN_OR_RETURN(const auto layout, internal::LayoutOf(port));
    OCTET_ASSIGN_OR_RETURN(const auto transforms,
                           internal::ResolvePreprocessing(preprocessing, port));
    internal::Picture picture;
    OCTET_ASSIGN_OR_RETURN(picture.pixels, internal::DecodeImage(file_bytes));
    OCTET_RETURN_IF_ERROR(internal::ApplyTransforms(transforms, picture));
    return internal::ConvertForInput(port, internal::ToModelLayout(picture.pixels, layout));
  });
}

Result<void> Convert(const std::string& model_path, FloatPrecision precision,
                     const std::string& output_path) {
  return AtBoundary([&]() -> absl::Status {
    const internal::TeamScope alone;
    internal::FileJob job;
    OCTET_RETURN_IF_ERROR(job.Start({model_path}));
    OCTET_RETURN_IF_ERROR(job.PlanModel(output_path));
    OCTET_ASSIGN_OR_RETURN(internal::Graph graph, job.Load());
    if (precision == FloatPrecision::kBFloat16) {
      internal::ConvertToBFloat16(graph);
    } else {
      internal::ConvertToFloat32(graph);
    }
    return job.Write(std::move(graph));
  });
}

}  // namespace octet
