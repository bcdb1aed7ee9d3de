// The stream that operators without a seed draw from.
#ifndef OCTET_KERNELS_PORTABLE_RANDOM_H_
#define OCTET_KERNELS_PORTABLE_RANDOM_H_

#include <cstdint>

namespace octet::internal {

// Starts the calling thread's stream anew, so that two models can be given the same draws.
void RestartRandomDraws(uint64_t seed);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_PORTABLE_RANDOM_H_
