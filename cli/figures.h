// Figures that both the text and the JSON derive from a report.
#ifndef OCTET_CLI_FIGURES_H_
#define OCTET_CLI_FIGURES_H_

#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "octet/evaluate.h"
#include "octet/inspect.h"

namespace octet::internal {

inline double GmacPerSecond(const StepTiming& step) {
  return step.median_ms > 0 ? static_cast<double>(step.multiply_adds) / step.median_ms / 1e6 : 0;
}

struct WeightCount {
  int64_t values = 0;
  int64_t zeros = 0;
  double sparsity() const {
    return values > 0 ? static_cast<double>(zeros) / static_cast<double>(values) : 0;
  }
};

inline WeightCount CountOf(const WeightInfo& weight) {
  return {std::reduce(weight.shape.begin(), weight.shape.end(), int64_t{1}, std::multiplies()),
          weight.zeros};
}

struct WeightTotals {
  WeightCount all;
  std::map<std::string, int64_t> by_type;

  explicit WeightTotals(const std::vector<WeightInfo>& weights) {
    for (const WeightInfo& weight : weights) {
      all.values += CountOf(weight).values;
      all.zeros += weight.zeros;
      by_type[std::string(DTypeName(weight.dtype))] += CountOf(weight).values;
    }
  }
};

}  // namespace octet::internal

#endif  // OCTET_CLI_FIGURES_H_
