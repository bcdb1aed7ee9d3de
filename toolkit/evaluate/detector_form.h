// Finding out how a detector's outputs hold its boxes.
#ifndef OCTET_TOOLKIT_EVALUATE_DETECTOR_FORM_H_
#define OCTET_TOOLKIT_EVALUATE_DETECTOR_FORM_H_

#include <map>
#include <string>

#include "toolkit/data/metrics/boxes.h"
#include "toolkit/evaluate/probe.h"

namespace octet::internal {

// Fills in what `options` leaves open, from the outputs' names and shapes, from the metadata that
// Ultralytics writes, and from where the boxes meet the labels. `first` is any of the probe's
// batches.
absl::Status SettleDetectorForm(const Graph& model,
                                const std::map<std::string, std::string>& metadata,
                                const ScoredBatch& first, Probe probe, DetectionOptions& options,
                                std::vector<std::string>& notes);

// The best of `found` that lies on `label`, whatever its class; null if there is none.
const Box* BoxOn(const Box& label, std::span<const Box> found);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_EVALUATE_DETECTOR_FORM_H_
