// A small model for the tests of the public API.
#ifndef OCTET_TESTS_ENGINE_API_NETWORK_H_
#define OCTET_TESTS_ENGINE_API_NETWORK_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "octet/model.h"

namespace octet::internal {

template <typename T>
T Value(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

// An int8 convolution, then a float one, for any image size.
const std::string& NetworkBytes();
Model LoadNetwork(const ModelOptions& options = {});

// A seeded input for it.
Tensor Image(int seed, int64_t height = 48, int64_t width = 48);

inline Result<std::vector<Tensor>> RunIfLoaded(const Result<Model>& model, const Tensor& image) {
  if (!model) return model.error();
  return model->Run({{"x", image}});
}

}  // namespace octet::internal

#endif  // OCTET_TESTS_ENGINE_API_NETWORK_H_
