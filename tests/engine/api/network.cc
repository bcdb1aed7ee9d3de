#include "tests/engine/api/network.h"

#include "absl/strings/str_join.h"
#include "tests/support/onnx_text.h"
#include "tests/support/tensors.h"

namespace octet::internal {

const std::string& NetworkBytes() {
  static const std::string bytes = [] {
    std::mt19937 random(1);
    const auto weights = [&] {
      return absl::StrJoin(ToInts(RandomTensor(random, {8, 8, 3, 3}, -30, 30, DType::kInt8)), ",");
    };
    return OnnxFromText(
        absl::StrCat("g (float[1,8,H,W] x) => (float[1,8,H,W] y) <int8[8,8,3,3] w = {", weights(),
                     "}, float[8,8,3,3] v = {", weights(), R"(},
        float s = {0.01}, uint8 z = {128}> {
      q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  k = DequantizeLinear(w, s)
      a = Conv <pads = [1,1,1,1]> (d, k)  b = Relu(a)  y = Conv <pads = [1,1,1,1]> (b, v) })"));
  }();
  return bytes;
}

Model LoadNetwork(const ModelOptions& options) {
  return Value(Model::LoadFromMemory(NetworkBytes().data(), NetworkBytes().size(), options));
}

Tensor Image(int seed, int64_t height, int64_t width) {
  std::mt19937 random(seed);
  return RandomTensor(random, {1, 8, height, width});
}

}  // namespace octet::internal
