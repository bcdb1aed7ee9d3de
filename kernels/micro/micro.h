// Each file of this package is compiled once for each target, and puts its loops into the table.
// They may be called only on a CPU that runs the target.
#ifndef OCTET_KERNELS_MICRO_MICRO_H_
#define OCTET_KERNELS_MICRO_MICRO_H_

#include <algorithm>

#include "kernels/micro/streams.h"
#include "kernels/micro/target.h"
#include "kernels/simd/simd.h"

OCTET_SIMD_BEGIN

inline constexpr int kPanel = 2 * kLanes;
static_assert(kPanel <= kWidestPanel);

// Fetches kBytes into the first-level cache. A stream asks only a little ahead, since more holds up
// the CPU's own prefetcher.
template <int kBytes, int kAhead = std::max(kBytes, 256)>
OCTET_INLINE void PrefetchStream(const void* position) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(position) + kAhead;
  OCTET_UNROLL
  for (int line = 0; line < kBytes; line += 64)
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the weights.
    __builtin_prefetch(reinterpret_cast<const char*>(address + line));
}

// Calls body<rows>(), for 1 to kRows rows.
template <int kRows, typename Body>
OCTET_INLINE void WithRowCount(int64_t rows, const Body& body) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return WithRowCount<kRows - 1>(rows, body);
  }
  body.template operator()<kRows>();
}

void AddInt8Gemm(Int8Loops& loops);
void AddInt8Depthwise(Int8Loops& loops);
void AddInt8Epilogue(Int8Loops& loops);

void AddPatches(Int8Loops& loops);
void AddPacking(Int8Loops& loops);
void AddWinograd(Int8Loops& loops);
void AddFloatGemm(FloatLoops& loops);
void AddFloatDepthwise(FloatLoops& loops);
void AddFloatWinograd(FloatLoops& loops);
void AddArithmetic(RowOps& ops);
void AddReductions(Target& target);
void AddRowProduct(RowOps& ops);

// The loops that VNNI changes.
inline void AddIntegerProducts(Target& target) {
  AddInt8Gemm(target.int8);
  AddInt8Depthwise(target.int8);
  AddInt8Epilogue(target.int8);
}

// The loops that depend on the width alone: all others, but for the rows' moves.
inline void AddWidthLoops(Target& target) {
  AddPatches(target.int8);
  AddPacking(target.int8);
  AddWinograd(target.int8);
  AddFloatGemm(target.floats);
  AddFloatDepthwise(target.floats);
  AddFloatWinograd(target.floats);
  AddArithmetic(target.rows);
  AddReductions(target);
  AddRowProduct(target.rows);
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_MICRO_MICRO_H_
