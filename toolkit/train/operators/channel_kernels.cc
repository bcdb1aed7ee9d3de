// Batch normalization and fake quantization, forward and backward.
#include <algorithm>
#include <cmath>
#include <vector>

#include "quant/team/team.h"
#include "toolkit/train/operators/channel_loops.h"
#include "toolkit/train/operators/definitions.h"
#include "toolkit/train/operators/tables.h"

namespace octet::internal {
namespace {

AxisSplit SplitOf(const Operator& op, const Tensor& x) {
  return {x.shape(), static_cast<int>((op.Int("axis") + x.rank()) % x.rank())};
}

std::vector<float> ValuesOr(const Tensor& vector, int64_t count, float absent) {
  return vector.defined() ? ToFloats(vector) : std::vector<float>(count, absent);
}

void SetOutput(Outputs outputs, size_t index, const std::vector<float>& values) {
  if (index < outputs.size()) std::ranges::copy(values, outputs[index].data<float>());
}

using ChannelSums = std::vector<std::array<double, 2>>;

// Adds up the sums and their count over the ranks that share the batch.
absl::Status SumOverBatch(const Operator& op, ChannelSums& sums, double& count) {
  const auto part = static_cast<BatchPart>(op.Int("part"));
  if (part == BatchPart::kWhole) return absl::OkStatus();
  if (part == BatchPart::kNone) {
    std::ranges::fill(sums, std::array<double, 2>{});
    count = 0;
  }
  const Tensor both[] = {{DType::kFloat64, {std::ssize(sums), 2}, sums.data()},
                         {DType::kFloat64, {}, &count}};
  return Team::Current().Sum(both);
}

absl::Status JoinMoments(const Operator& op, double count, std::vector<float>& mean,
                         std::vector<float>& variance) {
  ChannelSums sums(mean.size());
  for (size_t c = 0; c < sums.size(); ++c)
    sums[c] = {count * mean[c], count * (variance[c] + static_cast<double>(mean[c]) * mean[c])};
  OCTET_RETURN_IF_ERROR(SumOverBatch(op, sums, count));
  for (size_t c = 0; c < sums.size(); ++c) {
    const double centre = sums[c][0] / count;
    mean[c] = static_cast<float>(centre);
    variance[c] = static_cast<float>(std::max(sums[c][1] / count - centre * centre, 0.0));
  }
  return absl::OkStatus();
}

// Sums are taken around each channel's first element, so that a large mean cancels nothing.
void FindMoments(const AxisSplit& split, const float* x, std::vector<float>& mean,
                 std::vector<float>& variance) {
  const auto count = static_cast<double>(split.lines());
  if (count == 0) return;
  for (int64_t c = 0; c < split.extent; ++c) mean[c] = x[c * split.inner];
  const auto sums = SumInChannels(
      split, [x, centre = mean.data()](int64_t i, int64_t c, float& sum, float& squares) {
        const float distance = x[i] - centre[c];
        sum += distance;
        squares += distance * distance;
      });
  for (int64_t c = 0; c < split.extent; ++c) {
    const double shift = sums[c][0] / count;
    mean[c] += static_cast<float>(shift);
    variance[c] = static_cast<float>(std::max(sums[c][1] / count - shift * shift, 0.0));
  }
}

absl::Status NormalizeChannels(const Operator& op, Inputs inputs, Outputs outputs) {
  const AxisSplit split = SplitOf(op, inputs[0]);
  const auto* x = inputs[0].data<float>();
  std::vector<float> gain = ValuesOr(inputs[1], split.extent, 1);
  const std::vector<float> shift = ValuesOr(inputs[2], split.extent, 0);
  std::vector<float> mean = ValuesOr(inputs[3], split.extent, 0);
  std::vector<float> variance = ValuesOr(inputs[4], split.extent, 0);
  if (!inputs[3].defined()) FindMoments(split, x, mean, variance);
  if (op.Has("part"))
    OCTET_RETURN_IF_ERROR(JoinMoments(op, static_cast<double>(split.lines()), mean, variance));
  const float epsilon = op.Float("epsilon", 1e-5F);
  for (int64_t c = 0; c < split.extent; ++c) gain[c] /= std::sqrt(variance[c] + epsilon);
  ForEachInChannels(split, [x, y = outputs[0].data<float>(), mean = mean.data(), gain = gain.data(),
                            shift = shift.data()](int64_t i, int64_t c) {
    y[i] = (x[i] - mean[c]) * gain[c] + shift[c];
  });
  SetOutput(outputs, 1, mean);
  SetOutput(outputs, 2, variance);
  return absl::OkStatus();
}

absl::Status NormalizeChannelsGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  const AxisSplit split = SplitOf(op, inputs[0]);
  const auto* x = inputs[0].data<float>();
  const auto* dy = inputs[1].data<float>();
  const auto* mean = inputs[2].data<float>();
  const auto sums = SumInChannels(split, [=](int64_t i, int64_t c, float& plain, float& weighted) {
    plain += dy[i];
    weighted += dy[i] * (x[i] - mean[c]);
  });
  ChannelSums of_batch = sums;
  auto count = static_cast<double>(split.lines());
  OCTET_RETURN_IF_ERROR(SumOverBatch(op, of_batch, count));
  // dx = gain (dy - offset - slope (x - mean)), where the last two terms come through the moments.
  std::vector<float> gain = ValuesOr(inputs[4], split.extent, 1);
  std::vector<float> offset(split.extent);
  std::vector<float> slope(split.extent);
  std::vector<float> dscale(split.extent);
  std::vector<float> dshift(split.extent);
  const double share = op.Int("fixed_moments") != 0 ? 0 : 1 / std::max(count, 1.0);
  const double epsilon = op.Float("epsilon", 1e-5F);
  for (int64_t c = 0; c < split.extent; ++c) {
    const double inverse = 1 / std::sqrt(inputs[3].data<float>()[c] + epsilon);
    gain[c] *= static_cast<float>(inverse);
    offset[c] = static_cast<float>(of_batch[c][0] * share);
    slope[c] = static_cast<float>(of_batch[c][1] * share * inverse * inverse);
    dshift[c] = static_cast<float>(sums[c][0]);
    dscale[c] = static_cast<float>(sums[c][1] * inverse);
  }
  ForEachInChannels(split, [=, dx = outputs[0].data<float>(), gain = gain.data(),
                            offset = offset.data(), slope = slope.data()](int64_t i, int64_t c) {
    dx[i] = gain[c] * (dy[i] - offset[c] - slope[c] * (x[i] - mean[c]));
  });
  SetOutput(outputs, 1, dscale);
  SetOutput(outputs, 2, dshift);
  return absl::OkStatus();
}

// Half to even below 2^22, and far outside any range of levels beyond. Unlike RoundHalfEven it
// vectorizes.
float RoundSteps(float steps) {
  constexpr float kShift = 12582912.0F;
  return (steps + kShift) - kShift;
}

// The levels of each channel, counted from its zero point.
struct Levels {
  Levels(const Operator& op, const Tensor& x, const Tensor& scale, const Tensor& zero_point)
      : split(scale.size() == 1 ? AxisSplit({1, x.size()}, 0) : SplitOf(op, x)) {
    const auto lowest = static_cast<float>(op.Int("low"));
    const auto highest = static_cast<float>(op.Int("high"));
    for (float zero : ValuesOr(zero_point, split.extent, 0)) {
      zero = std::clamp(RoundSteps(zero), lowest, highest);
      low.push_back(lowest - zero);
      high.push_back(highest - zero);
    }
  }

  AxisSplit split;
  std::vector<float> low;
  std::vector<float> high;
};

float Clamped(float value, float low, float high) {
  const float raised = value < low ? low : value;
  return raised > high ? high : raised;
}

absl::Status FakeQuantize(const Operator& op, Inputs inputs, Outputs outputs) {
  const Levels levels(op, inputs[0], inputs[1], inputs[2]);
  ForEachInChannels(levels.split, [x = inputs[0].data<float>(), y = outputs[0].data<float>(),
                                   scale = inputs[1].data<float>(), low = levels.low.data(),
                                   high = levels.high.data()](int64_t i, int64_t c) {
    y[i] = Clamped(RoundSteps(x[i] / scale[c]), low[c], high[c]) * scale[c];
  });
  return absl::OkStatus();
}

absl::Status FakeQuantizeGradient(const Operator& op, Inputs inputs, Outputs outputs) {
  const Levels levels(op, inputs[0], inputs[2], inputs[3]);
  const auto* scale = inputs[2].data<float>();
  const auto sums = SumInChannels(
      levels.split,
      [x = inputs[0].data<float>(), dy = inputs[1].data<float>(), dx = outputs[0].data<float>(),
       scale, low = levels.low.data(),
       high = levels.high.data()](int64_t i, int64_t c, float& to_scale, float& outside) {
        const float steps = x[i] / scale[c];
        const float rounded = RoundSteps(steps);
        const float level = Clamped(rounded, low[c], high[c]);
        const float incoming = dy[i];
        const float passed = KeptIf(level == rounded, incoming);
        dx[i] = passed;
        to_scale += incoming * (level - KeptIf(level == rounded, steps));
        outside += incoming - passed;
      });
  const double factor =
      1 /
      std::sqrt(static_cast<double>(std::max<int64_t>(levels.split.lines(), 1) * op.Int("high")));
  std::vector<float> dscale;
  std::vector<float> dzero_point;
  for (int64_t c = 0; c < levels.split.extent; ++c) {
    dscale.push_back(static_cast<float>(sums[c][0] * factor));
    dzero_point.push_back(static_cast<float>(-sums[c][1] * scale[c] * factor));
  }
  SetOutput(outputs, 1, dscale);
  SetOutput(outputs, 2, dzero_point);
  return absl::OkStatus();
}

}  // namespace

PortableEntries TrainingChannelKernels() {
  static constexpr PortableEntry kTable[] = {
      {"FakeQuantize", FakeQuantize},
      {"FakeQuantizeGradient", FakeQuantizeGradient},
      {"NormalizeChannels", NormalizeChannels},
      {"NormalizeChannelsGradient", NormalizeChannelsGradient},
  };
  return kTable;
}

}  // namespace octet::internal
