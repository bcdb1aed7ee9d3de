#include "toolkit/train/fake_quantizer.h"

#include <algorithm>
#include <cfloat>

#include "graph/base/rounding.h"

namespace octet::internal {

FakeQuantizer::FakeQuantizer(const std::string& name, Levels levels,
                             const std::vector<float>& scales,
                             const std::vector<int32_t>& zero_points, ObserverKind kind,
                             NamePool& names, Variables& variables)
    : levels_(levels),
      scale_(&variables.Add({.name = names.Take(name + "/scale"),
                             .role = Variable::kScale,
                             .value = MakeVector(scales)})),
      zero_point_(&variables.Add({.name = names.Take(name + "/zero_point"),
                                  .role = Variable::kZeroPoint,
                                  .value = Cast(MakeVector(zero_points), DType::kFloat32)})),
      observer_(kind, std::ssize(scales)) {}

std::vector<int32_t> FakeQuantizer::RoundedZeroPoints(Snapshot snapshot) const {
  std::vector<int32_t> rounded;
  for (float zero : ValueOf(*zero_point_, snapshot).values<float>())
    rounded.push_back(RoundAndSaturate(zero, 0, levels_.low, levels_.high));
  return rounded;
}

void FakeQuantizer::Learn(bool zero_points_too) {
  scale_->learned = true;
  zero_point_->learned = zero_points_too && !levels_.symmetric;
}

void FakeQuantizer::FollowObserver() {
  if (!observer_.has_range()) return;
  const auto lowest = static_cast<float>(levels_.low);
  const auto highest = static_cast<float>(levels_.high);
  for (int64_t c = 0; c < scale_->value.size(); ++c) {
    const float low = std::min(observer_.low(c), 0.0F);
    const float high = std::max(observer_.high(c), 0.0F);
    float& scale = scale_->value.data<float>()[c];
    if (levels_.symmetric) {
      scale = std::max({lowest < 0 ? low / lowest : 0, high / highest, FLT_EPSILON});
    } else {
      scale = std::max((high - low) / (highest - lowest), FLT_EPSILON);
      zero_point_->value.data<float>()[c] = lowest - RoundHalfEven(low / scale);
    }
  }
}

void FakeQuantizer::StartLsq(const std::vector<Summary>& channels) {
  for (size_t c = 0; c < channels.size(); ++c) {
    if (channels[c].count > 0)
      scale_->value.data<float>()[c] = FirstLsqScale(channels[c], levels_.high);
  }
  KeepValid();
}

void FakeQuantizer::KeepValid() {
  for (float& scale : scale_->value.values<float>()) scale = std::max(scale, FLT_EPSILON);
  for (float& zero : zero_point_->value.values<float>())
    zero = std::clamp(zero, static_cast<float>(levels_.low), static_cast<float>(levels_.high));
}

std::string FakeQuantizer::Append(const std::string& value, int64_t axis,
                                  const std::string& factors, int64_t channels,
                                  GraphBuilder& builder) const {
  std::string scale = scale_->name;
  std::string zero_point = zero_point_->name;
  if (!factors.empty()) {
    scale = builder.Add("Mul", {scale, factors});
    zero_point = builder.Add(
        "Expand", {zero_point, builder.Constant("channels", MakeVector(Shape{channels}))});
  }
  const Operator op(
      "FakeQuantize",
      {{"axis", axis}, {"high", int64_t{levels_.high}}, {"low", int64_t{levels_.low}}});
  return builder.Add(op, {value, scale, zero_point}, value + "/fake_quantized");
}

}  // namespace octet::internal
