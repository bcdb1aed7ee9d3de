// The order in which products of few rows read their panels of weights.
#ifndef OCTET_KERNELS_MICRO_STREAMS_H_
#define OCTET_KERNELS_MICRO_STREAMS_H_

#include <cstdint>
#include <span>

namespace octet::internal {

// A core reads memory faster at several distant places in turn than at one, since its prefetcher
// runs ahead at each. Products of few rows wait for their weights, so they take panels that way.
inline constexpr int kStreams = 4;
inline constexpr int kMostStreamedRows = 4;

// With few bytes of weights, the streams end before the prefetcher has caught on.
inline bool RepaysStreams(int64_t rows, int64_t bytes) {
  return rows <= kMostStreamedRows && bytes >= 48 << 10;
}

// Parts [begin, end) into up to kStreams runs, and calls body(indices) with the first index of each
// run, then with the second of each, and so on.
template <typename Body>
void ForEachInStreams(int64_t begin, int64_t end, const Body& body) {
  const int64_t run = (end - begin + kStreams - 1) / kStreams;
  for (int64_t first = begin; first < begin + run; ++first) {
    int64_t indices[kStreams];
    size_t count = 0;
    for (int64_t index = first; index < end; index += run) indices[count++] = index;
    body(std::span<const int64_t>(indices, count));
  }
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_MICRO_STREAMS_H_
