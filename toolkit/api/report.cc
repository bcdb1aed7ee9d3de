#include "toolkit/api/report.h"

#include <algorithm>
#include <filesystem>

#include "graph/base/cpu.h"
#include "graph/base/files.h"
#include "toolkit/evaluate/evaluate.h"
#include "toolkit/evaluate/random_inputs.h"
#include "toolkit/evaluate/timing.h"
#include "toolkit/quantize/quantizer.h"
#include "toolkit/report/quantize_page.h"

namespace octet::internal {

absl::Status WriteReport(const std::string& path, const ReportSubject& subject) {
  constexpr double kMostProfileSeconds = 0.25;
  OCTET_REQUIRE(subject.check.evaluation, path,
                ": is not written, since the two models could not be compared");
  const FileJob& job = subject.job;
  OCTET_ASSIGN_OR_RETURN(
      const std::vector<LoadedModel> models,
      LoadModels({job.model_path(), job.output_path()}, subject.threads, subject.backend));
  Batch batch;
  if (subject.data != nullptr) {
    OCTET_ASSIGN_OR_RETURN(batch, subject.data->Read(0));
  } else {
    OCTET_ASSIGN_OR_RETURN(batch.inputs, RandomInputs(models[0].graph()));
  }
  QuantizeFindings findings{.file_name = std::filesystem::path(job.output_path()).filename(),
                            .report = subject.layers,
                            .check = subject.check,
                            .tuning = subject.tuning,
                            .float_bytes = BytesOfModel(job.model_path()),
                            .bytes = BytesOfModel(job.output_path()),
                            .cpu = CpuName(),
                            .threads = models[0].session->threads()};
  const double seconds = std::min(subject.working_seconds / 20, kMostProfileSeconds);
  OCTET_ASSIGN_OR_RETURN(findings.times.in_float, ProfileByNode(models[0], batch.inputs, seconds));
  OCTET_ASSIGN_OR_RETURN(findings.times.quantized, ProfileByNode(models[1], batch.inputs, seconds));
  findings.report.warnings = job.WithoutFolders(subject.layers.warnings);
  if (subject.calibration != nullptr) {
    findings.model = subject.calibration->model.get();
    AddOutputSqnr(*subject.calibration, findings.report.layers);
  }
  return WriteFile(path, QuantizePage(findings));
}

}  // namespace octet::internal
