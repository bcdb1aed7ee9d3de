// Holding a value against what a model declares.
#ifndef OCTET_ENGINE_PORTS_H_
#define OCTET_ENGINE_PORTS_H_

#include <algorithm>

#include "graph/ir/graph.h"

namespace octet::internal {

inline bool Fits(const Port& port, const Tensor& value) {
  const auto fits = [](int64_t declared, int64_t extent) {
    return declared < 0 || declared == extent;
  };
  return value.dtype() == port.dtype &&
         (!port.shape || std::ranges::equal(*port.shape, value.shape(), fits));
}

// The axis along which a declared cache counts its positions; -1 if it has none. That is a dynamic
// one after the batch: the last but one, as in most models, or else the last, or the second.
inline int DeclaredPositionAxis(const Port& cache) {
  const int rank = cache.shape ? static_cast<int>(cache.shape->size()) : 0;
  for (const int axis : {rank - 2, rank - 1, 1}) {
    if (axis > 0 && axis < rank && (*cache.shape)[axis] < 0) return axis;
  }
  return -1;
}

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PORTS_H_
