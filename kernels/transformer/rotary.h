// Rotary position embeddings.
#ifndef OCTET_KERNELS_TRANSFORMER_ROTARY_H_
#define OCTET_KERNELS_TRANSFORMER_ROTARY_H_

#include <memory>

#include "kernels/format.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Turns the first 2 * pairs values of each head, and copies the others. All are float32 with a
// last stride of 1. Kernel inputs: input, cosines, sines, positions.
struct RotarySpec {
  Format input;  // [batch, heads, length, depth]
  Format output;
  // [batch, length, pairs], or twice as wide with an angle for each value. With positions, they are
  // [table rows, pairs].
  Format cosines;
  Format sines;
  Format positions;  // int64 [batch, length]; may be undefined.
  int64_t pairs = 0;
  bool interleaved = false;
};

// Null on a CPU without AVX2.
std::unique_ptr<Kernel> MakeRotary(const RotarySpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_ROTARY_H_
