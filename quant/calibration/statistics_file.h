// Statistics on disk. docs/quantization.md gives the format.
#ifndef OCTET_QUANT_CALIBRATION_STATISTICS_FILE_H_
#define OCTET_QUANT_CALIBRATION_STATISTICS_FILE_H_

#include <string>
#include <string_view>

#include "quant/calibration/statistics.h"

namespace octet::internal {

std::string SerializeStatistics(const Statistics& statistics);
absl::StatusOr<Statistics> ParseStatistics(std::string_view bytes);

}  // namespace octet::internal

#endif  // OCTET_QUANT_CALIBRATION_STATISTICS_FILE_H_
