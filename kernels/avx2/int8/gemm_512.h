// MultiplyPanel for CPUs with AVX-512, where one vector holds a whole panel. It takes the same
// weights and gives the same bits.
#ifndef OCTET_KERNELS_AVX2_INT8_GEMM_512_H_
#define OCTET_KERNELS_AVX2_INT8_GEMM_512_H_

#include <cstdint>

#include "kernels/avx2/int8/gemm.h"

namespace octet::internal {

// These write all kPanel channels, so a Requantization needs a full panel.
void MultiplyPanel512(const PanelProduct& product, int32_t* sums);
void MultiplyPanel512(const PanelProduct& product, const Requantization& output);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_GEMM_512_H_
