#include "toolkit/train/record.h"

#include "nlohmann/json.hpp"
#include "octet/names.h"

namespace octet::internal {

std::string TrainingRecord(const TrainOptions& options, const TrainReport& report) {
  const QatOptions& qat = options.qat;
  return nlohmann::ordered_json{{"version", 1},
                                {"steps", report.losses.size()},
                                {"batch", report.batch},
                                {"samples", report.samples},
                                {"seed", options.seed},
                                {"loss", NameIn(kLosses, report.loss)},
                                {"optimizer", NameIn(kOptimizers, options.optimizer.kind)},
                                {"qat", NameIn(kQatMethods, qat.method)},
                                {"preset", NameIn(kQatPresets, qat.preset)},
                                {"target", NameIn(kTargets, qat.quantize.target)},
                                {"weight_bits", qat.quantize.weight_bits},
                                {"activation_bits", qat.quantize.activation_bits},
                                {"pruned", !options.pruning.empty()},
                                {"ema", options.export_ema}}
      .dump();
}

}  // namespace octet::internal
