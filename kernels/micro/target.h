// All the inner loops of one instruction set.
#ifndef OCTET_KERNELS_MICRO_TARGET_H_
#define OCTET_KERNELS_MICRO_TARGET_H_

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "kernels/glue/row_ops.h"
#include "kernels/micro/float_loops.h"
#include "kernels/micro/int8_loops.h"

namespace octet::internal {

struct Target {
  RowOps rows;
  Int8Loops int8;
  FloatLoops floats;
  int64_t cache_bytes;  // The smallest second-level cache among its CPUs.

  std::string KernelName(std::string_view variant) const {
    return absl::StrCat(rows.name, ":", variant);
  }
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_MICRO_TARGET_H_
