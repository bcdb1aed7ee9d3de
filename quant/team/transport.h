// What carries bytes between the ranks of a job.
#ifndef OCTET_QUANT_TEAM_TRANSPORT_H_
#define OCTET_QUANT_TEAM_TRANSPORT_H_

#include <span>
#include <string_view>

#include "graph/base/tensor.h"

namespace octet::internal {

// Every rank makes the same calls in the same order. A fault in one ends the job.
class Transport {
 public:
  virtual ~Transport() = default;
  virtual int rank() const = 0;
  virtual int size() const = 0;
  // Fills `all` with the equally long `own` of each rank in turn. It may wait long, and sleeps
  // then.
  virtual void Meet(std::span<const int64_t> own, std::span<int64_t> all) = 0;
  // The same for `own` of the known `sizes`, once the ranks have met.
  virtual void Gather(std::string_view own, std::span<const int64_t> sizes, char* all) = 0;
  // In place. The type is float32, float64 or int64.
  virtual void Sum(Tensor values) = 0;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_TEAM_TRANSPORT_H_
