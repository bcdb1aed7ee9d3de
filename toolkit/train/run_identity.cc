#include "toolkit/train/run_identity.h"

#include <type_traits>

#include "quant/calibration/statistics.h"

namespace octet::internal {
namespace {

class Hasher {
 public:
  template <typename... Values>
  uint64_t operator()(const Values&... values) {
    (Add(values), ...);
    return hash_;
  }

 private:
  template <typename Number>
    requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
  void Add(Number number) {
    hash_ = HashTensor(MakeScalar(static_cast<double>(number)), hash_);
  }
  void Add(const std::string& text) { hash_ = HashBytes(text, hash_); }
  template <typename Value>
  void Add(const std::optional<Value>& value) {
    (*this)(value.has_value(), value.value_or(Value()));
  }
  template <typename Value>
  void Add(const std::vector<Value>& values) {
    Add(values.size());
    for (const Value& value : values) Add(value);
  }
  void Add(const Augmentation& changes) { (*this)(changes.crop, changes.flip, changes.colour); }
  void Add(const TrainPoint& point) { (*this)(point.step, point.epoch); }
  void Add(const TensorSettings& tensor) {
    (*this)(tensor.scheme, tensor.granularity, tensor.method, tensor.bits);
  }
  void Add(const NodeRule& rule) {
    (*this)(rule.match, rule.precision, rule.weight, rule.activation);
  }
  void Add(const PruneRule& rule) {
    (*this)(rule.names, rule.initial_sparsity, rule.target_sparsity, rule.start, rule.end,
            rule.frequency, rule.in_steps, rule.cubic, rule.pattern);
  }

  uint64_t hash_ = 0;
};

}  // namespace

RunIdentity IdentityOf(const TrainOptions& options) {
  const OptimizerOptions& optimizer = options.optimizer;
  const QatOptions& qat = options.qat;
  const QuantizeOptions& quantize = qat.quantize;
  std::vector<PruneMethod> methods(options.pruning.size());
  std::ranges::transform(options.pruning, methods.begin(), &PruneRule::method);
  return {
      {"learning rate", Hasher()(optimizer.learning_rate)},
      {"momentum", Hasher()(optimizer.momentum, optimizer.nesterov, optimizer.beta1,
                            optimizer.beta2, optimizer.epsilon)},
      {"weight decay", Hasher()(optimizer.weight_decay)},
      {"schedule", Hasher()(optimizer.schedule, optimizer.warmup_steps, optimizer.decay_epochs,
                            optimizer.decay_factor)},
      {"output or reduction of the loss", Hasher()(options.output, options.sum_loss)},
      {"choice of what is frozen", Hasher()(options.frozen, options.freeze_batch_norm)},
      {"moving average", Hasher()(options.ema_decay, options.export_ema)},
      {"pruning", Hasher()(options.pruning)},
      {"method of pruning", Hasher()(methods)},
      {"augmentation", Hasher()(options.augmentation)},
      {"setting of QAT",
       Hasher()(qat.preset, qat.start, qat.observer, qat.enable_observers, qat.disable_observers,
                qat.observer_period, qat.scales_from_first_batch, qat.learn_zero_points)},
      {"setting of quantization", Hasher()(quantize.approach, quantize.method, quantize.percentile,
                                           quantize.effort, quantize.target, quantize.format,
                                           quantize.types, quantize.rules, quantize.keep_float)}};
}

}  // namespace octet::internal
