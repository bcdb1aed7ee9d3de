// What Octet knows about each operator type.
#ifndef OCTET_GRAPH_OPS_DEFINITION_H_
#define OCTET_GRAPH_OPS_DEFINITION_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "graph/base/status.h"
#include "graph/base/tensor.h"
#include "graph/ops/operator.h"

namespace octet::internal {

// An operator's inputs. One that is omitted, or past the end, reads as an undefined tensor.
class Inputs {
 public:
  Inputs(std::span<const Tensor> tensors) : tensors_(tensors) {}
  Inputs(const std::vector<Tensor>& tensors) : tensors_(tensors) {}

  const Tensor& operator[](size_t index) const;
  size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  std::span<const Tensor> tensors_;
};

// As many as the node names, which may be fewer than the operator offers.
using Outputs = std::span<Tensor>;

// Sets each output to a Placeholder. Shapes are concrete; only the inputs in `value_inputs` are
// sure to have data. The rule checks every type, shape and attribute that the kernel relies on.
using ShapeRule = absl::Status (*)(const Operator& op, Inputs inputs, Outputs outputs);

inline constexpr int kAnyCount = INT32_MAX;

struct OpDefinition {
  enum Trait : uint32_t {
    kElementwise = 1,  // Each output element depends on the same element of the broadcast inputs.
    kShapeOnly = 2,    // Reads no input data (Shape, Size): the kernel runs on placeholders.
    kRandom = 4,       // Never folded.
    kInternal = 8,     // Not ONNX: made by passes or training, refused in a file.
  };

  std::string_view type;
  int min_inputs;  // These may not be omitted.
  int max_inputs;
  int max_outputs;
  // Null where output shapes depend on data (NonZero, If); the kernel then checks and allocates.
  ShapeRule infer;
  // Space-separated "name:type", type being int, float, string, ints, floats, strings, tensor or
  // graph; "!" at the end makes it required. Any other attribute is an error.
  std::string_view attributes = "";
  // Bit i is set if the values of input i decide an output's shape.
  uint32_t value_inputs = 0;
  uint32_t traits = 0;

  bool NeedsValueOf(size_t input) const { return input < 32 && ((value_inputs >> input) & 1) != 0; }
};

// Null for an unknown type.
const OpDefinition* FindDefinition(std::string_view type);

// Sorted by type.
std::vector<const OpDefinition*> AllDefinitions();

// Runs the shape rule and checks the results against the limits.
absl::StatusOr<std::vector<Tensor>> InferOutputs(const Operator& op, Inputs inputs,
                                                 size_t output_count);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_DEFINITION_H_
