// Loops that are made of shuffles, and so exist at 256 bits only. Wider targets share them.
#ifndef OCTET_KERNELS_MICRO_AVX2_SHUFFLES_H_
#define OCTET_KERNELS_MICRO_AVX2_SHUFFLES_H_

#include "kernels/micro/target.h"

namespace octet::internal::avx2 {

void AddMoves(RowOps& ops);
void AddDepthwise3x3(Int8Loops& loops);

}  // namespace octet::internal::avx2

#endif  // OCTET_KERNELS_MICRO_AVX2_SHUFFLES_H_
