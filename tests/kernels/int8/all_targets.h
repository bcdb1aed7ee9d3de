// Runs an int8 layer on Octet's own kernels of every target.
#ifndef OCTET_TESTS_KERNELS_INT8_ALL_TARGETS_H_
#define OCTET_TESTS_KERNELS_INT8_ALL_TARGETS_H_

#include <string>
#include <vector>

#include "tests/kernels/int8/layers.h"

namespace octet::internal {

// Expects the same bits of every target that runs here, at 1 to 3 threads, and returns them.
//
// Each kernel's name must start with `variant`, where VNNI has "_dot" for "_quads" and "_pairs".
// "first|second" gives the variants without and with VNNI.
std::vector<double> RunOnAllTargets(const Layer& layer, const std::string& variant,
                                    KernelContext context = {});

}  // namespace octet::internal

#endif  // OCTET_TESTS_KERNELS_INT8_ALL_TARGETS_H_
