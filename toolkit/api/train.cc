#include "octet/train.h"

#include <algorithm>

#include "engine/api/boundary.h"
#include "toolkit/api/output_path.h"
#include "toolkit/quantize/stopwatch.h"
#include "toolkit/train/options.h"

namespace octet {

Result<void> CheckTrainOptions(const TrainOptions& options) {
  return internal::AtBoundary([&] { return internal::CheckTraining(options); });
}

Result<TrainReport> Train(const std::string& model_path, const Data& data,
                          const std::string& output_path, const TrainOptions& options,
                          const std::function<void(Trainer&)>& prepare) {
  return internal::AtBoundary([&]() -> absl::StatusOr<TrainReport> {
    // Creating a trainer may calibrate, so what can be checked before that is.
    OCTET_RETURN_IF_ERROR(internal::CheckOutputFile(
        output_path, {model_path, options.resume, options.qat.quantize.save_statistics}));
    Result<Trainer> trainer = Trainer::Create(model_path, data, options);
    if (!trainer) return internal::ToStatus(trainer.error());
    std::vector<double> times;
    internal::Stopwatch step;
    trainer->hooks().push_back({"timer", [&](TrainEvent event) {
                                  if (event == TrainEvent::kBeforeStep) step = {};
                                  if (event == TrainEvent::kAfterStep)
                                    times.push_back(1000 * step.seconds());
                                  return Result<void>();
                                }});
    if (prepare) prepare(*trainer);
    Result<void> done = trainer->CheckOutput(output_path);
    if (done) done = trainer->Run();
    if (done) done = trainer->Save(output_path);
    if (!done) return internal::ToStatus(done.error());
    TrainReport report = trainer->report();
    std::ranges::sort(times);
    if (!times.empty())
      report.median_step_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    return report;
  });
}

}  // namespace octet
