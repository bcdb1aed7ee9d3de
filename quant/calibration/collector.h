// Running a float model to gather its statistics.
#ifndef OCTET_QUANT_CALIBRATION_COLLECTOR_H_
#define OCTET_QUANT_CALIBRATION_COLLECTOR_H_

#include <span>

#include "engine/session.h"
#include "quant/calibration/samples.h"
#include "quant/calibration/statistics.h"

namespace octet::internal {

// Statistics with the fingerprint and the shapes, but no samples yet.
absl::StatusOr<Statistics> ProbeShapes(const Graph& graph, const Samples& samples,
                                       const Workspace& workspace);

// Adds the samples to `statistics`, in constant memory. Each rank of a team runs its own.
absl::Status CollectStatistics(const Graph& graph, std::span<const ObservedValue> observations,
                               const Samples& samples, const Workspace& workspace,
                               Statistics& statistics);

// A tapped value as [outer, channels, inner], without the rows that only pad the call. It is valid
// as long as the tap. `axis` is 1, or -1 for the last.
Tensor AroundChannels(const Tap& tap, const Batch& call, int axis);

}  // namespace octet::internal

#endif  // OCTET_QUANT_CALIBRATION_COLLECTOR_H_
