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

}  // namespace octet::internal

#endif  // OCTET_ENGINE_PORTS_H_
