#include "graph/ops/work.h"

namespace octet::internal {

int64_t CountMultiplyAdds(const Operator& op, Inputs inputs, const Tensor& first_output) {
  const std::string& type = op.type;
  const Shape& input = inputs[0].shape();
  const Shape& weights = inputs[1].shape();
  if (type == "Conv" || type == "ConvInteger") return first_output.size() * Product(weights, 1);
  if (type == "ConvTranspose") return inputs[0].size() * Product(weights, 1);
  if (type == "Gemm") return first_output.size() * input[op.Int("transA") != 0 ? 0 : 1];
  if (type == "MatMul" || type == "MatMulInteger" || type == "DynamicLinear" ||
      type == "BlockedLinear")
    return first_output.size() * input.back();
  if (type == "LSTM" || type == "GRU" || type == "RNN")
    return Product(input, 0, 2) * (inputs[1].size() + inputs[2].size());
  return 0;
}

}  // namespace octet::internal
