// Fourier transforms, their windows, and the mel scale.
#ifndef OCTET_GRAPH_OPS_SIGNAL_H_
#define OCTET_GRAPH_OPS_SIGNAL_H_

#include "graph/ops/definition.h"

namespace octet::internal {

struct Dft {
  int axis = 0;
  int64_t length = 0;
  bool inverse = false;
  bool onesided = false;  // With `inverse`: from half a spectrum to a real signal.
};

absl::StatusOr<Dft> ParseDft(const Operator& op, Inputs inputs);

struct Stft {
  int64_t step = 0;
  int64_t length = 0;
  int64_t frames = 0;
};

absl::StatusOr<Stft> ParseStft(Inputs inputs);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_SIGNAL_H_
