// The vector loops behind Epilogue::Apply.
#ifndef OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_
#define OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_

#include "kernels/avx2/int8/epilogue.h"

namespace octet::internal {

// The quick Swish is off by at most this, divided by its alpha.
inline constexpr float kQuickSwishError = 1.1e-4;

Epilogue::Function ChooseEpilogueLoop(const Epilogue::Constants& constants, bool quick_swish);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_
