// The vector loops behind Epilogue::Apply.
#ifndef OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_
#define OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_

#include "kernels/avx2/int8/epilogue.h"

namespace octet::internal {

// The quick forms of Gelu are off by at most this, and that of Swish by this divided by its alpha.
inline constexpr float kQuickActivationError = 1.1e-4;

// `quick` allows those forms.
Epilogue::Function ChooseEpilogueLoop(const Epilogue::Constants& constants, bool quick);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_
