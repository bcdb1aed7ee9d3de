#include "kernels/glue/recurrent.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "kernels/glue/scratch_layout.h"

namespace octet::internal {
namespace {

Format Matrix(int64_t rows, int64_t width, int64_t stride) {
  return {DType::kFloat32, {1, width, rows, 1}, {rows * stride, 1, stride, stride}};
}

// The product of `rows` rows and `width` rows of the weights, from row `first` on.
ConvSpec LinearSpec(const RecurrentSpec::Weights& weights, bool per_tensor, int64_t rows,
                    int64_t first, int64_t width) {
  const auto whole = std::make_shared<Tensor>(weights.values);
  const int64_t depth = whole->shape()[2];
  ConvSpec spec;
  spec.input = Matrix(rows, depth, depth);
  spec.output = Matrix(rows, width, RoundUp(width, kPanelWidth));
  spec.window = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, {rows, 1}, {rows, 1}};
  spec.weights = Tensor(whole->dtype(), {width, depth},
                        whole->data<char>() + first * depth * SizeOf(whole->dtype()), whole);
  if (!spec.is_int8()) return spec;
  const Quantization& all = weights.quantization;
  spec.weight_quantization = {
      {all.scale.begin() + first, all.scale.begin() + first + width},
      {all.zero_point.begin() + first, all.zero_point.begin() + first + width}};
  spec.dynamic = per_tensor ? ConvSpec::Dynamic::kPerTensor : ConvSpec::Dynamic::kPerRow;
  return spec;
}

// The gates that the state's own product feeds. A GRU's candidate may need the reset gate first.
int64_t DirectWidth(const Recurrent& layer) {
  return layer.cell == Recurrent::kGru && !layer.linear_before_reset ? 2 * layer.hidden
                                                                     : layer.gate_width();
}

struct Products {
  std::unique_ptr<Kernel> input;
  std::unique_ptr<Kernel> state;
  std::unique_ptr<Kernel> reset_state;  // Null unless there are gates past DirectWidth.
};

// The scratch of one direction. The rows of `projected` are those of X; the others have a row for
// each sample.
struct Workspace {
  Block<float> projected;
  Block<float> sums;
  Block<float> reset_sums;
  Block<float> hidden;
  Block<float> cell;  // A GRU keeps its reset state here.
  float* bias;        // Both of the operator's added; then what a GRU adds before its reset gate.
  std::byte* rest;
};

// One run of one direction.
class Pass {
 public:
  Pass(const Recurrent& layer, const RowOps& ops, const KernelArgs& args, const Workspace& work,
       int64_t direction)
      : layer_(layer),
        ops_(ops),
        args_(args),
        work_(work),
        direction_(direction),
        n_(layer.hidden) {}

  absl::Status Run(const Products& products) {
    OCTET_RETURN_IF_ERROR(Multiply(*products.input, Input(kRecurrentX), work_.projected));
    AddBias();
    LoadState(kRecurrentHidden, work_.hidden);
    LoadState(kRecurrentCell, work_.cell);
    for (int64_t i = 0; i < layer_.steps; ++i) OCTET_RETURN_IF_ERROR(Step(products, i));
    StoreState(work_.hidden, 1);
    StoreState(work_.cell, 2);
    return absl::OkStatus();
  }

 private:
  const float* Input(RecurrentInput index) const {
    return static_cast<const float*>(args_.inputs[index]);
  }
  float* Output(int index) const { return static_cast<float*>(args_.outputs[index]); }
  int64_t Length(int64_t sample) const {
    const auto* lengths = static_cast<const int32_t*>(args_.inputs[kRecurrentLengths]);
    return lengths != nullptr ? lengths[sample] : layer_.steps;
  }

  absl::Status Multiply(const Kernel& product, const float* from, const Block<float>& to) const {
    const void* const inputs[] = {from, nullptr};
    void* const outputs[] = {to.data};
    return product.Run({inputs, outputs, work_.rest});
  }

  // a = a op b
  void Update(float* a, ElementwiseSpec::Op op, const float* b, int64_t count) const {
    ops_.combine(op, {a}, {b}, {a}, {1, count});
  }
  void Activate(int function, const float* from, float* to, int64_t count) const {
    ops_.activate(layer_.FunctionsOf(direction_)[function].activation, {from}, {to}, {1, count});
  }
  void Gate(int function, float* sums, int64_t count) const {
    if (std::isfinite(layer_.clip))
      ops_.activate({Activation::kClip, -layer_.clip, layer_.clip}, {sums}, {sums}, {1, count});
    Activate(function, sums, sums, count);
  }

  void AddBias() const {
    const int64_t width = layer_.gate_width();
    std::fill_n(work_.bias + width, n_, 0.0F);
    if (Input(kRecurrentBias) == nullptr) return;
    const float* given = Input(kRecurrentBias) + direction_ * 2 * width;
    const int64_t joined = layer_.linear_before_reset ? 2 * n_ : width;
    std::copy_n(given, width, work_.bias);
    Update(work_.bias, ElementwiseSpec::kAdd, given + width, joined);
    std::copy(given + width + joined, given + 2 * width, work_.bias + width);
    ops_.combine(ElementwiseSpec::kAdd, work_.projected, {work_.bias}, work_.projected,
                 {layer_.steps * layer_.batch, width});
  }

  // An empty sequence ends in zeros, whatever it starts from.
  void LoadState(RecurrentInput index, const Block<float>& state) const {
    for (int64_t sample = 0; sample < layer_.batch; ++sample) {
      if (Input(index) == nullptr || Length(sample) == 0) {
        std::fill_n(state[sample], n_, 0.0F);
      } else {
        std::copy_n(Input(index) + layer_.StateRow(direction_, sample) * n_, n_, state[sample]);
      }
    }
  }
  void StoreState(const Block<float>& state, int index) const {
    for (int64_t sample = 0; Output(index) != nullptr && sample < layer_.batch; ++sample)
      std::copy_n(state[sample], n_, Output(index) + layer_.StateRow(direction_, sample) * n_);
  }

  // Calls body(sample, its row of `projected`, its time step) for the samples that have an `i`th.
  template <typename Body>
  void ForEachRunning(int64_t i, const Body& body) const {
    for (int64_t sample = 0; sample < layer_.batch; ++sample) {
      if (i >= Length(sample)) continue;
      const int64_t step = layer_.RunsBackwards(direction_) ? Length(sample) - 1 - i : i;
      body(sample, work_.projected[layer_.InputRow(step, sample)], step);
    }
  }

  absl::Status Step(const Products& products, int64_t i) const {
    OCTET_RETURN_IF_ERROR(Multiply(*products.state, work_.hidden.data, work_.sums));
    if (layer_.cell == Recurrent::kGru) {
      ForEachRunning(i, [&](int64_t sample, float* gates, int64_t) { StartGru(sample, gates); });
      if (products.reset_state != nullptr)
        OCTET_RETURN_IF_ERROR(Multiply(*products.reset_state, work_.cell.data, work_.reset_sums));
    }
    ForEachRunning(i, [&](int64_t sample, float* gates, int64_t step) {
      if (layer_.cell == Recurrent::kRnn) StepRnn(sample, gates);
      if (layer_.cell == Recurrent::kGru) FinishGru(sample, gates);
      if (layer_.cell == Recurrent::kLstm) StepLstm(sample, gates);
      if (Output(0) != nullptr)
        std::copy_n(work_.hidden[sample], n_,
                    Output(0) + layer_.OutputRow(step, direction_, sample) * n_);
    });
    return absl::OkStatus();
  }

  void StepRnn(int64_t sample, float* gates) const {
    Update(gates, ElementwiseSpec::kAdd, work_.sums[sample], n_);
    Gate(0, gates, n_);
    std::copy_n(gates, n_, work_.hidden[sample]);
  }

  // The gates come in the order update, reset, candidate.
  void StartGru(int64_t sample, float* gates) const {
    Update(gates, ElementwiseSpec::kAdd, work_.sums[sample], 2 * n_);
    Gate(0, gates, 2 * n_);
    const bool linear_first = layer_.linear_before_reset;
    float* product = work_.sums[sample] + 2 * n_;
    if (linear_first) Update(product, ElementwiseSpec::kAdd, work_.bias + 3 * n_, n_);
    ops_.combine(ElementwiseSpec::kMul, {gates + n_},
                 {linear_first ? product : work_.hidden[sample]},
                 {linear_first ? work_.reset_sums[sample] : work_.cell[sample]}, {1, n_});
  }

  void FinishGru(int64_t sample, float* gates) const {
    float* candidate = gates + 2 * n_;
    float* hidden = work_.hidden[sample];
    Update(candidate, ElementwiseSpec::kAdd, work_.reset_sums[sample], n_);
    Gate(1, candidate, n_);
    Update(hidden, ElementwiseSpec::kSub, candidate, n_);
    Update(hidden, ElementwiseSpec::kMul, gates, n_);
    Update(hidden, ElementwiseSpec::kAdd, candidate, n_);
  }

  // The gates come in the order input, output, forget, candidate.
  void StepLstm(int64_t sample, float* gates) const {
    float* candidate = gates + 3 * n_;
    float* cell = work_.cell[sample];
    Update(gates, ElementwiseSpec::kAdd, work_.sums[sample], 4 * n_);
    Gate(0, gates, 3 * n_);
    Gate(1, candidate, n_);
    Update(candidate, ElementwiseSpec::kMul, gates, n_);
    Update(cell, ElementwiseSpec::kMul, gates + 2 * n_, n_);
    Update(cell, ElementwiseSpec::kAdd, candidate, n_);
    Activate(2, cell, work_.hidden[sample], n_);
    Update(work_.hidden[sample], ElementwiseSpec::kMul, gates + n_, n_);
  }

  const Recurrent& layer_;
  const RowOps& ops_;
  const KernelArgs& args_;
  const Workspace& work_;
  const int64_t direction_;
  const int64_t n_;
};

class RecurrentKernel : public Kernel {
 public:
  RecurrentKernel(const Recurrent& layer, const RowOps& ops, std::vector<Products> directions)
      : layer_(layer), ops_(ops), directions_(std::move(directions)) {
    const auto padded = [](int64_t width) { return RoundUp(width, kPanelWidth); };
    projected_ = AddRows(layer.steps * layer.batch, padded(layer.gate_width()));
    sums_ = AddRows(layer.batch, padded(DirectWidth(layer)));
    reset_sums_ = AddRows(layer.batch, padded(layer.hidden));
    hidden_ = AddRows(layer.batch, layer.hidden);
    cell_ = AddRows(layer.batch, layer.hidden);
    bias_ = AddRows(1, layer.gate_width() + layer.hidden);
    size_t most = 0;
    for (const Products& products : directions_) {
      for (const auto* product : {&products.input, &products.state, &products.reset_state})
        most = std::max(most, *product != nullptr ? (*product)->scratch_bytes() : 0);
    }
    rest_ = scratch_.Add<std::byte>(static_cast<int64_t>(most));
  }

  absl::Status Run(const KernelArgs& args) const override {
    const auto* lengths = static_cast<const int32_t*>(args.inputs[kRecurrentLengths]);
    OCTET_RETURN_IF_ERROR(CheckSequenceLengths(layer_, lengths));
    if (lengths != nullptr && args.outputs[0] != nullptr) {
      std::fill_n(static_cast<float*>(args.outputs[0]),
                  layer_.steps * layer_.directions * layer_.batch * layer_.hidden, 0.0F);
    }
    const auto bind = [&](const Rows& rows) {
      return Block<float>{scratch_.Get<float>(args, 0, rows.buffer), rows.stride};
    };
    const Workspace work{bind(projected_),
                         bind(sums_),
                         bind(reset_sums_),
                         bind(hidden_),
                         bind(cell_),
                         bind(bias_).data,
                         scratch_.Get<std::byte>(args, 0, rest_)};
    for (int64_t direction = 0; direction < layer_.directions; ++direction)
      OCTET_RETURN_IF_ERROR(Pass(layer_, ops_, args, work, direction).Run(directions_[direction]));
    return absl::OkStatus();
  }

  std::string name() const override { return directions_[0].state->name() + ":recurrent"; }
  size_t scratch_bytes() const override { return scratch_.bytes(); }

 private:
  struct Rows {
    ScratchLayout::Buffer buffer;
    int64_t stride = 0;
  };

  Rows AddRows(int64_t count, int64_t stride) {
    return {scratch_.Add<float>(count * stride), stride};
  }

  Recurrent layer_;
  const RowOps& ops_;
  std::vector<Products> directions_;
  ScratchLayout scratch_{1};
  Rows projected_, sums_, reset_sums_, hidden_, cell_, bias_;
  ScratchLayout::Buffer rest_;
};

}  // namespace

KernelOr MakeRecurrent(const RecurrentSpec& spec, const RowOps& ops,
                       absl::FunctionRef<KernelOr(const ConvSpec&)> make_linear) {
  const Recurrent& layer = spec.layer;
  const int64_t width = layer.gate_width();
  const int64_t direct = DirectWidth(layer);
  std::vector<Products> directions;
  for (int64_t first = 0; first < layer.directions * width; first += width) {
    const auto make = [&](const RecurrentSpec::Weights& weights, int64_t rows, int64_t begin,
                          int64_t end) {
      return make_linear(LinearSpec(weights, spec.per_tensor, rows, first + begin, end - begin));
    };
    Products& products = directions.emplace_back();
    OCTET_ASSIGN_OR_RETURN(products.input,
                           make(spec.input_weights, layer.steps * layer.batch, 0, width));
    OCTET_ASSIGN_OR_RETURN(products.state, make(spec.state_weights, layer.batch, 0, direct));
    if (direct == width) continue;
    OCTET_ASSIGN_OR_RETURN(products.reset_state,
                           make(spec.state_weights, layer.batch, direct, width));
  }
  return std::make_unique<RecurrentKernel>(layer, ops, std::move(directions));
}

}  // namespace octet::internal
