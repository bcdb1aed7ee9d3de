// Fitting labels to the model that they score or train, once for all models that follow it.
#ifndef OCTET_TOOLKIT_EVALUATE_SETTLE_LABELS_H_
#define OCTET_TOOLKIT_EVALUATE_SETTLE_LABELS_H_

#include <map>
#include <string>

#include "engine/session.h"
#include "octet/evaluate.h"
#include "toolkit/data/sources/open.h"

namespace octet::internal {

struct LabelSettings {
  // The model is about to learn the labels, so it need not know them yet.
  bool for_training = false;
  // What settling the training set gave. It counts if the data has no class file of its own.
  ClassNames of_training;
};

// Gives the labels of `opened`, which came from `data`, the model's class numbers, and fills in
// what `options` leaves open about a detector. It does nothing if no metric reads classes or boxes.
// Where several numberings remain, it runs the model on some of the data, whatever its limit on
// samples, and adds a note that says which the answers chose; if they choose none, that is an
// error. Returns the labels' names by class number, if they have any.
absl::StatusOr<ClassNames> SettleLabels(const Session& model,
                                        const std::map<std::string, std::string>& metadata,
                                        const Data& data, OpenedData& opened,
                                        EvaluateOptions& options,
                                        const LabelSettings& settings = {});

// The same for data that a model is scored on after it was calibrated on `calibration`. Where the
// data leaves its classes open, those of `calibration` settle them.
absl::Status SettleLabelsAfter(const Data& calibration, const Session& model,
                               const std::map<std::string, std::string>& metadata, const Data& data,
                               OpenedData& opened, EvaluateOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_SETTLE_LABELS_H_
