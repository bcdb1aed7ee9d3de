// SGD, Adam and AdamW, with PyTorch's update rules.
#ifndef OCTET_TOOLKIT_TRAIN_OPTIMIZER_H_
#define OCTET_TOOLKIT_TRAIN_OPTIMIZER_H_

#include <map>
#include <string>
#include <vector>

#include "toolkit/train/schedule.h"
#include "toolkit/train/variables.h"

namespace octet::internal {

class Optimizer {
 public:
  // Without a learning rate, Adam moves a weight by about `relative_rate` of the size that its
  // channel has now. The layers' weights and all scales, which decide the rounding, take only
  // `rounding_share` of that.
  Optimizer(const OptimizerOptions& options, double relative_rate, const Variables& variables,
            double rounding_share = 1);

  // Moves each learned variable that has a gradient.
  void Step(const Clock& clock, Variables& variables) const;

 private:
  // One for each equal run of the variable's elements.
  std::vector<float> RatesOf(const Variable& variable) const;

  OptimizerOptions options_;
  double relative_rate_;
  double rounding_share_;
  std::map<std::string, std::vector<float>> sizes_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_OPTIMIZER_H_
