#include "toolkit/train/activation_quantizer.h"

#include <algorithm>
#include <cfloat>

namespace octet::internal {

ActivationQuantizer::ActivationQuantizer(const Site& site, const Quantizer& calibrated,
                                         ObserverKind kind, NamePool& names, Variables& variables)
    : calibrated_(calibrated),
      offset_(site.settings.scheme == Scheme::kSymmetric ? calibrated.zero_point : calibrated.low),
      fake_(site.values.front().name,
            {calibrated.low - offset_, calibrated.high - offset_,
             site.settings.scheme == Scheme::kSymmetric},
            {calibrated.scale}, {calibrated.zero_point - offset_}, kind, names, variables) {
  fake_.scale().counts_samples = fake_.zero_point().counts_samples = true;
  for (const QuantizedValue& value : site.values) {
    Value& own = values_.emplace_back(Value{value.name,
                                            {},
                                            IsMeasured(value),
                                            value.axes_after_channels,
                                            Quantizer::For(value, calibrated.multipliers),
                                            Quantizer::For(value, calibrated.shifts)});
    if (!own.shifts.empty()) own.multipliers.resize(own.shifts.size(), 1);
    for (const Read& read : value.reads) own.readers.emplace_back(read.node->name, read.input);
  }
}

std::string ActivationQuantizer::Append(const Value& value, GraphBuilder& builder) const {
  if (value.multipliers.empty()) return fake_.Append(value.name, 0, "", 1, builder);
  std::vector<float> factors = value.multipliers;
  for (float& factor : factors) factor = 1 / factor;
  const auto quantize = [&](const std::string& input) {
    return fake_.Append(input, -1 - value.axes_after_channels,
                        builder.Constant(value.name + "/factors", MakeVector(factors)),
                        std::ssize(factors), builder);
  };
  if (value.shifts.empty()) return quantize(value.name);
  std::vector<float> shifts = value.shifts;
  for (size_t c = 0; c < shifts.size(); ++c) shifts[c] *= factors[c];
  Shape shape(value.axes_after_channels + 1, 1);
  shape[0] = std::ssize(shifts);
  const std::string shift = builder.Constant(value.name + "/shifts", MakeTensor(shape, shifts));
  return builder.Add("Sub", {quantize(builder.Add("Add", {value.name, shift})), shift});
}

absl::Status ActivationQuantizer::Measure(const Value& value, const Tap& tap, bool with_sums) {
  if (value.multipliers.empty()) {
    OCTET_ASSIGN_OR_RETURN(const std::vector<Summary> whole, Summarize(tap.stored, -1, with_sums));
    measured_.Merge(whole[0]);
    return absl::OkStatus();
  }
  const auto axis = std::ranges::find(tap.order, tap.stored.rank() - 1 - value.axes_after_channels);
  OCTET_ASSIGN_OR_RETURN(
      const std::vector<Summary> channels,
      Summarize(tap.stored, static_cast<int>(axis - tap.order.begin()), with_sums));
  for (size_t c = 0; c < std::min(channels.size(), value.multipliers.size()); ++c) {
    measured_.Merge(
        channels[c].Mapped(value.multipliers[c], value.shifts.empty() ? 0 : value.shifts[c]));
  }
  return absl::OkStatus();
}

Quantizer ActivationQuantizer::Trained(Snapshot snapshot) const {
  Quantizer trained = calibrated_;
  trained.scale = std::max(*ValueOf(fake_.scale(), snapshot).data<float>(), FLT_EPSILON);
  trained.zero_point = fake_.RoundedZeroPoints(snapshot)[0] + offset_;
  return trained;
}

}  // namespace octet::internal
