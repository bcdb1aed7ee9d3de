// Attention in 16-bit integers, for a result that is about to be rounded to 8 bits.
#ifndef OCTET_KERNELS_TRANSFORMER_WORD_ATTENTION_H_
#define OCTET_KERNELS_TRANSFORMER_WORD_ATTENTION_H_

#include <memory>

#include "kernels/kernel.h"
#include "kernels/specs.h"

namespace octet::internal {

// Each head is scaled on its own, and no sum can overflow. A head whose scores could be large, or
// that holds a value that is not finite, is computed in float.
//
// Null for a mask, a quantized output, an odd depth, a size that would not repay the rounding, and
// on a CPU without AVX2.
std::unique_ptr<Kernel> MakeWordAttention(const AttentionSpec& spec, const KernelContext& context);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_TRANSFORMER_WORD_ATTENTION_H_
