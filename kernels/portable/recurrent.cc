#include "graph/ops/recurrent.h"

#include <algorithm>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

// One direction of a layer, which runs one sample at a time.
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
        {rows, width_, layer.features}, {inputs[kRecurrentX].data<float>(), layer.features},
        {inputs[kRecurrentW].data<float>() + index * width_ * layer.features, layer.features, true},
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
      const float* projected = &projected_[layer_.InputRow(step, sample) * width_];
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
  std::vector<float> RowOf(RecurrentInput input, int64_t row, int64_t length) const {
    std::vector<float> values(length);
    if (inputs_[input].defined())
      std::copy_n(inputs_[input].data<float>() + row * length, length, values.begin());
    return values;
  }

  static void Store(const std::vector<float>& values, int64_t row, Tensor& output) {
    std::ranges::copy(values, output.data<float>() + row * values.size());
  }

  // Adds the product of `state` and rows [first, last) of R to those sums.
  void AddRecurrence(const std::vector<float>& state, int64_t first, int64_t last) {
    const int64_t n = layer_.hidden;
    const float* rows = inputs_[kRecurrentR].data<float>() + (index_ * width_ + first) * n;
    AddProduct({1, last - first, n}, {state.data(), n}, {rows, n, true}, &sums_[first], width_);
  }

  float Gate(int function, float x) const {
    return functions_[function](std::clamp(x, -layer_.clip, layer_.clip));
  }

  void StepRnn(const float* projected) {
    AddRecurrence(hidden_, 0, width_);
    for (int64_t j = 0; j < width_; ++j) hidden_[j] = Gate(0, projected[j] + sums_[j]);
  }

  // The gates come in the order update, reset, candidate.
  void StepGru(const float* projected) {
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
      const float candidate = Gate(1, projected[2 * n + j] + sums_[2 * n + j]);
      hidden_[j] = (1 - sums_[j]) * candidate + sums_[j] * hidden_[j];
    }
  }

  // The gates come in the order input, output, forget, candidate.
  void StepLstm(const float* projected) {
    const int64_t n = layer_.hidden;
    AddRecurrence(hidden_, 0, width_);
    for (int64_t j = 0; j < width_; ++j) sums_[j] += projected[j];
    for (int64_t j = 0; j < n; ++j) {
      const auto gate = [&](int64_t k) {
        return Gate(0, sums_[k * n + j] + peepholes_[k * n + j] * cell_[j]);
      };
      const float input = gate(0);
      const float forget = layer_.input_forget ? 1 - input : gate(2);
      cell_[j] = forget * cell_[j] + input * Gate(1, sums_[3 * n + j]);
      hidden_[j] = gate(1) * functions_[2](cell_[j]);
    }
  }

  const Recurrent& layer_;
  Inputs inputs_;
  int64_t index_;
  int64_t width_;
  const GateFunction* functions_;
  std::vector<float> bias_;
  std::vector<float> peepholes_;
  std::vector<float> projected_;  // X W^T plus its bias.
  std::vector<float> sums_;
  std::vector<float> hidden_;
  std::vector<float> cell_;  // A GRU keeps its reset state here.
};

absl::Status RunRecurrent(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Recurrent layer, ParseRecurrent(op, inputs));
  const auto* lengths = inputs[kRecurrentLengths].data<int32_t>();
  OCTET_RETURN_IF_ERROR(CheckSequenceLengths(layer, lengths));
  for (Tensor& output : outputs) std::ranges::fill(output.values<float>(), 0.0F);
  for (int64_t index = 0; index < layer.directions; ++index) {
    Direction direction(layer, inputs, index);
    for (int64_t sample = 0; sample < layer.batch; ++sample)
      direction.Run(sample, lengths != nullptr ? lengths[sample] : layer.steps, outputs);
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries RecurrentKernels() {
  static constexpr PortableEntry kTable[] = {
      {"GRU", InFloat32<RunRecurrent>},
      {"LSTM", InFloat32<RunRecurrent>},
      {"RNN", InFloat32<RunRecurrent>},
  };
  return kTable;
}

}  // namespace octet::internal
