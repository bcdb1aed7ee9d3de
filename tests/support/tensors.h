// Seeded tensors, and comparing tensors.
#ifndef OCTET_TESTS_SUPPORT_TENSORS_H_
#define OCTET_TESTS_SUPPORT_TENSORS_H_

#include <random>

#include "graph/base/tensor.h"
#include "gtest/gtest.h"

namespace octet::internal {

// Uniform over [low, high]: whole numbers for an integer type.
Tensor RandomTensor(std::mt19937& random, const Shape& shape, double low = -1, double high = 1,
                    DType dtype = DType::kFloat32);

// Same type and shape, and |actual - expected| <= absolute + relative |expected|. NaN equals NaN.
testing::AssertionResult AllClose(const Tensor& actual, const Tensor& expected,
                                  double absolute = 1e-5, double relative = 1e-5);

// Signal to noise, in dB.
double SqnrOf(const Tensor& actual, const Tensor& expected);

}  // namespace octet::internal

#endif  // OCTET_TESTS_SUPPORT_TENSORS_H_
