// An LSTM, GRU or RNN with constant weights.
#ifndef OCTET_KERNELS_RECURRENT_SPEC_H_
#define OCTET_KERNELS_RECURRENT_SPEC_H_

#include "graph/ops/recurrent.h"
#include "kernels/format.h"

namespace octet::internal {

// The layer has no peepholes and no input_forget, and each gate function is an Activation.
//
// Kernel inputs: those of the operator up to initial_c, row-major; W and R are not read from there.
// Kernel outputs: Y, Y_h, Y_c; any may be unwanted, and is then null.
struct RecurrentSpec {
  // float32, or 8-bit with a scale and a zero point for each row of each direction. A product with
  // 8-bit weights quantizes its float operand as it runs, and sums exactly.
  struct Weights {
    Tensor values;  // [directions, gate width, depth]
    Quantization quantization;
  };

  Recurrent layer;
  Weights input_weights;
  Weights state_weights;
  // Quantizes all of X, and each step's state of all samples, together and not row by row.
  bool per_tensor = false;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_RECURRENT_SPEC_H_
