// Limits on what a model may ask for. docs/models.md states them for users.
#ifndef OCTET_GRAPH_BASE_LIMITS_H_
#define OCTET_GRAPH_BASE_LIMITS_H_

#include <cstdint>

namespace octet::internal {

inline constexpr int kMaxRank = 16;
inline constexpr int64_t kMaxTensorBytes = int64_t{16} << 30;
inline constexpr int64_t kMaxNodes = 1'000'000;
inline constexpr int kMaxGraphNesting = 24;
inline constexpr int64_t kMaxLoopTrips = 10'000'000;

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_LIMITS_H_
