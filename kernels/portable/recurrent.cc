#include "graph/ops/recurrent.h"

#include <algorithm>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

// One direction of a layer, which runs one sample at a time.
template <typename Real>
class Direction {
 public:
  Direction(const Recurrent& layer, Inputs inputs, int64_t index)
      : layer_(layer),
        inputs_(inputs),
        index_(index),
        width_(layer.gate_width()),
        functions_(layer.FunctionsOf(index)),
        bias_(RowOf(kRecurrentBias, index, 2 * width_)),
        peepholes_(RowOf(kRecurrentPeepholes, index, 3 * layer.hidden)),
        projected_(layer.steps * layer.batch * width_),
        sums_(width_) {
    const int64_t rows = layer.steps * layer.batch;
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(bias_.begin(), width_, &projected_[row * width_]);
    AddProduct(
        {rows, width_, layer.features},
        MatrixView<Real>{inputs[kRecurrentX].data<Real>(), layer.features},
        {inputs[kRecurrentW].data<Real>() + index * width_ * layer.features, layer.features, true},
        projected_.data(), width_);
  }

  // Leaves the outputs as they are past `length`, and all of them for an empty sequence.
  void Run(int64_t sample, int64_t length, Outputs outputs) {
    if (length == 0) return;
    const int64_t state = layer_.StateRow(index_, sample);
    hidden_ = RowOf(kRecurrentHidden, state, layer_.hidden);
    cell_ = RowOf(kRecurrentCell, state, layer_.hidden);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t step = layer_.RunsBackwards(index_) ? length - 1 - i : i;
      const Real* projected = &projected_[layer_.InputRow(step, sample) * width_];
      std::copy_n(bias_.begin() + width_, width_, sums_.begin());
      if (layer_.cell == Recurrent::kRnn) StepRnn(projected);
      if (layer_.cell == Recurrent::kGru) StepGru(projected);
      if (layer_.cell == Recurrent::kLstm) StepLstm(projected);
      Store(hidden_, layer_.OutputRow(step, index_, sample), outputs[0]);
    }
    if (outputs.size() > 1) Store(hidden_, state, outputs[1]);
    if (outputs.size() > 2) Store(cell_, state, outputs[2]);
  }

 private:
  // Zeros for an omitted input.
  std::vector<Real> RowOf(RecurrentInput input, int64_t row, int64_t length) const {
    std::vector<Real> values(length);
    if (inputs_[input].defined())
      std::copy_n(inputs_[input].data<Real>() + row * length, length, values.begin());
    return values;
  }

  static void Store(const std::vector<Real>& values, int64_t row, Tensor& output) {
    std::ranges::copy(values, output.data<Real>() + row * values.size());
  }

  // Adds the product of `state` and rows [first, last) of R to those sums.
  void AddRecurrence(const std::vector<Real>& state, int64_t first, int64_t last) {
    const int64_t n = layer_.hidden;
    const Real* rows = inputs_[kRecurrentR].data<Real>() + (index_ * width_ + first) * n;
    AddProduct({1, last - first, n}, {state.data(), n}, {rows, n, true}, &sums_[first], width_);
  }

  Real Gate(int function, Real x) const {
    return functions_[function](std::clamp<Real>(x, -layer_.clip, layer_.clip));
  }

  void StepRnn(const Real* projected) {
    AddRecurrence(hidden_, 0, width_);
    for (int64_t j = 0; j < width_; ++j) hidden_[j] = Gate(0, projected[j] + sums_[j]);
  }

  // The gates come in the order update, reset, candidate.
  void StepGru(const Real* projected) {
    const int64_t n = layer_.hidden;
    const bool linear_first = layer_.linear_before_reset;
    AddRecurrence(hidden_, 0, linear_first ? width_ : 2 * n);
    for (int64_t j = 0; j < 2 * n; ++j) sums_[j] = Gate(0, projected[j] + sums_[j]);
    if (linear_first) {
      for (int64_t j = 0; j < n; ++j) sums_[2 * n + j] *= sums_[n + j];
    } else {
      for (int64_t j = 0; j < n; ++j) cell_[j] = hidden_[j] * sums_[n + j];
      AddRecurrence(cell_, 2 * n, width_);
    }
    for (int64_t j = 0; j < n; ++j) {
      const Real candidate = Gate(1, projected[2 * n + j] + sums_[2 * n + j]);
      hidden_[j] = (1 - sums_[j]) * candidate + sums_[j] * hidden_[j];
    }
  }

  // The gates come in the order input, output, forget, candidate.
  void StepLstm(const Real* projected) {
    const int64_t n = layer_.hidden;
    AddRecurrence(hidden_, 0, width_);
    for (int64_t j = 0; j < width_; ++j) sums_[j] += projected[j];
    for (int64_t j = 0; j < n; ++j) {
      const auto gate = [&](int64_t k) {
        return Gate(0, sums_[k * n + j] + peepholes_[k * n + j] * cell_[j]);
      };
      const Real input = gate(0);
      const Real forget = layer_.input_forget ? 1 - input : gate(2);
      cell_[j] = forget * cell_[j] + input * Gate(1, sums_[3 * n + j]);
      hidden_[j] = gate(1) * functions_[2](cell_[j]);
    }
  }

  const Recurrent& layer_;
  Inputs inputs_;
  int64_t index_;
  int64_t width_;
  const GateFunction* functions_;
  std::vector<Real> bias_;
  std::vector<Real> peepholes_;
  std::vector<Real> projected_;  // X W^T plus its bias.
  std::vector<Real> sums_;
  std::vector<Real> hidden_;
  std::vector<Real> cell_;  // A GRU keeps its reset state here.
};

template <typename Real>
absl::Status RunRecurrent(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Recurrent layer, ParseRecurrent(op, inputs));
  const auto* lengths = inputs[kRecurrentLengths].data<int32_t>();
  OCTET_RETURN_IF_ERROR(CheckSequenceLengths(layer, lengths));
  for (Tensor& output : outputs) std::ranges::fill(output.values<Real>(), Real{0});
  for (int64_t index = 0; index < layer.directions; ++index) {
    Direction<Real> direction(layer, inputs, index);
    for (int64_t sample = 0; sample < layer.batch; ++sample)
      direction.Run(sample, lengths != nullptr ? lengths[sample] : layer.steps, outputs);
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries RecurrentKernels() {
  static constexpr PortableEntry kTable[] = {
      {"GRU", InReal<RunRecurrent<float>, RunRecurrent<double>>},
      {"LSTM", InReal<RunRecurrent<float>, RunRecurrent<double>>},
      {"RNN", InReal<RunRecurrent<float>, RunRecurrent<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
