#include "octet/train.h"

#include <algorithm>

#include "engine/api/boundary.h"
#include "toolkit/api/output_path.h"
#include "toolkit/api/ranks.h"
#include "toolkit/api/training_check.h"
#include "toolkit/quantize/stopwatch.h"
#include "toolkit/train/options.h"

namespace octet {

Result<void> CheckTrainOptions(const TrainOptions& options) {
  return internal::AtBoundary([&] { return internal::CheckTraining(options); });
}

Result<TrainReport> Train(const std::string& model_path, const Data& data,
                          const std::string& output_path, const TrainOptions& options,
                          const std::function<void(Trainer&)>& prepare) {
  TrainOptions own = options;
  return internal::ResultOfTeam(own.distributed, own.threads, [&]() -> absl::StatusOr<TrainReport> {
    // Creating a trainer may calibrate, so what can be checked before that is.
    OCTET_RETURN_IF_ERROR(internal::Team::Current().OnLeader([&] {
      return internal::CheckOutputFile(output_path,
                                       {model_path, own.resume, own.qat.quantize.save_statistics});
    }));
    std::optional<Result<Trainer>> created = Trainer::Create(model_path, data, own);
    Result<Trainer>& trainer = *created;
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
    created.reset();  // The check needs its memory.
    OCTET_RETURN_IF_ERROR(internal::CheckTrained(model_path, data, output_path, own, report));
    std::ranges::sort(times);
    if (!times.empty())
      report.median_step_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
    return report;
  });
}

}  // namespace octet
