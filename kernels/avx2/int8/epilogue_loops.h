// The vector loops behind Epilogue::Apply.
#ifndef OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_
#define OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_

#include "kernels/avx2/int8/epilogue.h"

namespace octet::internal {

Epilogue::Function ChooseEpilogueLoop(const Epilogue::Constants& constants);

}  // namespace octet::internal

#endif  // OCTET_KERNELS_AVX2_INT8_EPILOGUE_LOOPS_H_
