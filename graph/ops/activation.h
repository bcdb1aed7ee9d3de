// The functions that fuse into the layer before them.
#ifndef OCTET_GRAPH_OPS_ACTIVATION_H_
#define OCTET_GRAPH_OPS_ACTIVATION_H_

#include <optional>

#include "graph/ops/definition.h"

namespace octet::internal {

struct Activation {
  enum Kind {
    kNone,
    kClip,       // min(max(x, alpha), beta); Relu is 0 to infinity.
    kLeakyRelu,  // x < 0 ? alpha x : x
    kSigmoid,
    kTanh,
    kSwish,        // x sigmoid(alpha x); SiLU has alpha 1.
    kHardSigmoid,  // clip(alpha x + beta, 0, 1)
    kHardSwish,    // x clip(x / 6 + 0.5, 0, 1)
    kGelu,
    kGeluTanh,
  };

  Kind kind = kNone;
  float alpha = 0;
  float beta = 0;

  // The plain definition, which every kernel is held to.
  float operator()(float x) const;
};

// The activation that an operator computes, if any. `inputs` holds its constant inputs, and
// placeholders for the others.
std::optional<Activation> AsActivation(const Operator& op, Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_ACTIVATION_H_
