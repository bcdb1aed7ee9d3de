#include "quant/calibration/statistics_file.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { ParseStatistics(bytes).IgnoreError(); }

}  // namespace octet::internal
