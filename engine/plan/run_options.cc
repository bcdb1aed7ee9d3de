#include "engine/plan/run_options.h"

#include "kernels/portable/evaluate.h"

namespace octet::internal {

Tensor Tap::Copy() const {
  if (stored.rank() < 2) return Clone(stored);
  return Apply({"Transpose", {{"perm", InversePermutation(order)}}}, {stored}).value();
}

}  // namespace octet::internal
