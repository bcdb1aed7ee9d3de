// Runs test layers on the kernels that MakeKernel chooses.
#ifndef OCTET_TESTS_KERNELS_SELECTION_SELECTED_H_
#define OCTET_TESTS_KERNELS_SELECTION_SELECTED_H_

#include <limits>
#include <memory>
#include <vector>

#include "tests/kernels/int8/layers.h"
#include "tests/support/tensors.h"

namespace octet::internal {

inline constexpr Activation kActivations[] = {
    {},
    {Activation::kClip, 0, std::numeric_limits<float>::infinity()},
    {Activation::kClip, -1, 2},
    {Activation::kLeakyRelu, 0.1},
    {Activation::kSigmoid},
    {Activation::kTanh},
    {Activation::kSwish, 1},
    {Activation::kHardSigmoid, 0.2, 0.5},
    {Activation::kHardSwish},
    {Activation::kGelu},
    {Activation::kGeluTanh},
};

KernelOr MakeSelected(const ConvSpec& spec, const KernelContext& context);

// Rounds the scales of the input and the weights, so that their real values are exact in bfloat16.
void UsePowersOfTwo(ConvSpec& spec);

// The float layer on the real values of an int8 one.
Layer InFloat32(const Layer& layer);

// Keeps its layers' packed weights for later layers, as the plans of one model do.
class SharedWeights {
 public:
  explicit SharedWeights(const KernelContext& context) : context_(context) {}

  Outcome Run(const Layer& layer, bool weights_at_run_time);

 private:
  KernelContext context_;
  WeightCache cache_;
  std::vector<Tensor> weights_;  // The cache knows them by their addresses.
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace octet::internal

#endif  // OCTET_TESTS_KERNELS_SELECTION_SELECTED_H_
