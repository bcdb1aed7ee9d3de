// LSTM, GRU and RNN.
#ifndef OCTET_GRAPH_OPS_RECURRENT_H_
#define OCTET_GRAPH_OPS_RECURRENT_H_

#include <limits>
#include <vector>

#include "graph/ops/activation.h"
#include "graph/ops/definition.h"

namespace octet::internal {

// The inputs of the three operators; the last two are LSTM's.
enum RecurrentInput {
  kRecurrentX,
  kRecurrentW,
  kRecurrentR,
  kRecurrentBias,
  kRecurrentLengths,
  kRecurrentHidden,
  kRecurrentCell,
  kRecurrentPeepholes,
};

struct GateFunction {
  Activation activation;
  // Set instead of the activation's kind, for the functions that no Activation computes.
  double (*other)(double x, double alpha, double beta) = nullptr;

  double operator()(double x) const;
  float operator()(float x) const {
    return other != nullptr ? static_cast<float>((*this)(double{x})) : activation(x);
  }
};

struct Recurrent {
  enum Cell { kRnn, kGru, kLstm };

  Cell cell = kRnn;
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t features = 0;
  int64_t hidden = 0;
  int64_t directions = 1;
  bool reverse = false;  // Whether the last direction runs backwards.
  bool batch_major = false;
  bool input_forget = false;
  bool linear_before_reset = false;
  float clip = std::numeric_limits<float>::infinity();
  std::vector<GateFunction> functions;  // One, two or three for each direction, by `cell`.

  // The rows of W and R for one direction.
  int64_t gate_width() const { return (cell == kLstm ? 4 : cell == kGru ? 3 : 1) * hidden; }
  const GateFunction* FunctionsOf(int64_t direction) const {
    return &functions[direction * functions.size() / directions];
  }
  bool RunsBackwards(int64_t direction) const { return reverse && direction == directions - 1; }

  // The row of X, of Y, and of an initial or final state.
  int64_t InputRow(int64_t step, int64_t sample) const {
    return batch_major ? sample * steps + step : step * batch + sample;
  }
  int64_t OutputRow(int64_t step, int64_t direction, int64_t sample) const {
    return batch_major ? (sample * steps + step) * directions + direction
                       : (step * directions + direction) * batch + sample;
  }
  int64_t StateRow(int64_t direction, int64_t sample) const {
    return batch_major ? sample * directions + direction : direction * batch + sample;
  }
};

// Checks the attributes, and the types and shapes of the inputs.
absl::StatusOr<Recurrent> ParseRecurrent(const Operator& op, Inputs inputs);

// Checks the values of sequence_lens, which is null if omitted.
absl::Status CheckSequenceLengths(const Recurrent& layer, const int32_t* lengths);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_RECURRENT_H_
