#include "kernels/portable/int8_conv.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "graph/base/rounding.h"
#include "kernels/conv_layout.h"
#include "kernels/parallel.h"
#include "kernels/portable/source_pixel.h"

namespace octet::internal {
namespace {

constexpr int64_t kDepthMultiple = 8;
// Pixels that share one pass over the weights.
constexpr int64_t kBlockPixels = 16;

int32_t Dot(const int16_t* a, const int16_t* b, int64_t count) {
  uint32_t sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return static_cast<int32_t>(sum);
}

constexpr int kTilePixels = 2;
constexpr int kTileChannels = 4;
static_assert(kBlockPixels % kTilePixels == 0);

// The dot products of windows that lie `stride` apart, and of weights that follow each other. In
// SSE2, which every x86-64 CPU has.
void DotTile(const int16_t* windows, int64_t stride, const int16_t* weights, int64_t depth,
             int32_t (&sums)[kTilePixels][kTileChannels]) {
  const auto load = [](const int16_t* from) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  };
  using Ints = uint32_t __attribute__((vector_size(16)));
  Ints parts[kTilePixels][kTileChannels] = {};
  for (int64_t k = 0; k < depth; k += kDepthMultiple) {
#pragma GCC unroll 8
    for (int i = 0; i < kTilePixels * kTileChannels; ++i) {
      const int pixel = i % kTilePixels;
      const int channel = i / kTilePixels;
      parts[pixel][channel] += std::bit_cast<Ints>(
          _mm_madd_epi16(load(windows + pixel * stride + k), load(weights + channel * depth + k)));
    }
  }
  const auto fold = [](Ints a, Ints b) {
    return __builtin_shufflevector(a, b, 0, 4, 1, 5) + __builtin_shufflevector(a, b, 2, 6, 3, 7);
  };
#pragma GCC unroll 2
  for (int pixel = 0; pixel < kTilePixels; ++pixel) {
    const Ints(&part)[kTileChannels] = parts[pixel];
    const Ints totals = fold(fold(part[0], part[2]), fold(part[1], part[3]));
    std::memcpy(sums[pixel], &totals, sizeof(totals));
  }
}

class PortableInt8Conv final : public Kernel {
 public:
  PortableInt8Conv(const ConvSpec& spec, const KernelContext& context)
      : spec_(spec),
        axes_(WindowAxes(spec)),
        layout_(spec),
        depth_(RoundUp(layout_.taps * layout_.inputs, kDepthMultiple)),
        pixels_(spec.output.shape[0] * Product(spec.output.shape, 2)),
        input_stride_(spec.input.PixelStride()),
        residual_stride_(spec.residual.PixelStride()),
        output_stride_(spec.output.PixelStride()),
        threads_(context.threads) {
    if (!HasData(spec.weights)) return;
    weights_ = context.weights->Get<std::vector<int16_t>>(
        spec.weights, "portable int16" + DescribeWeights(spec), [this] {
          std::vector<int16_t> widened(weight_count());
          Widen(spec_.weights.data(), widened.data());
          return widened;
        });
  }

  std::string name() const override { return "portable:int8_conv"; }

  size_t scratch_bytes() const override {
    return (threads_ * block_size() + (weights_ ? 0 : weight_count())) * sizeof(int16_t);
  }

  absl::Status Run(const KernelArgs& args) const override {
    auto* const blocks = reinterpret_cast<int16_t*>(args.scratch);
    int16_t* const widened = blocks + threads_ * block_size();
    if (!weights_) Widen(args.inputs[2], widened);
    const int16_t* const weights = weights_ ? weights_->data() : widened;
    DynamicQuantization whole;
    if (spec_.dynamic == ConvSpec::Dynamic::kPerTensor) whole = MeasureRows(args, 0, pixels_);
    ParallelFor(pixels_, 0.1 * weight_count(), [&](int64_t begin, int64_t end, int thread) {
      for (int64_t first = begin; first < end; first += kBlockPixels) {
        RunBlock(args, weights, whole, first, std::min(kBlockPixels, end - first),
                 blocks + thread * block_size());
      }
    });
    return absl::OkStatus();
  }

 private:
  int64_t weight_count() const { return spec_.output_channels() * depth_; }
  int64_t pixel_size() const { return spec_.groups * depth_; }
  int64_t block_size() const { return kBlockPixels * pixel_size(); }

  // To [output channel][tap][input channel], less the zero points.
  void Widen(const void* weights, int16_t* widened) const {
    std::fill_n(widened, weight_count(), 0);
    for (int64_t channel = 0; channel < spec_.output_channels(); ++channel) {
      const int32_t zero_point = ZeroPointOrZero(spec_.weight_quantization, channel);
      const int64_t first =
          layout_.Index(channel / layout_.outputs, channel % layout_.outputs, 0, 0);
      int16_t* to = widened + channel * depth_;
      for (int64_t tap = 0; tap < layout_.taps; ++tap) {
        for (int64_t input = 0; input < layout_.inputs; ++input) {
          const int64_t index = first + input * layout_.input_stride + tap;
          *to++ = WeightAt(weights, spec_.weights.dtype(), index) - zero_point;
        }
      }
    }
  }

  DynamicQuantization MeasureRows(const KernelArgs& args, int64_t begin, int64_t end) const {
    float low = 0;
    float high = 0;
    for (int64_t row = begin; row < end; ++row) {
      const float* values = static_cast<const float*>(args.inputs[0]) + row * input_stride_;
      for (int64_t i = 0; i < layout_.inputs; ++i) {
        low = std::min(low, values[i]);
        high = std::max(high, values[i]);
      }
    }
    return DynamicQuantization::OfRange(low, high);
  }

  void QuantizeRow(const float* values, DynamicQuantization row, int16_t* levels) const {
    for (int64_t i = 0; i < layout_.inputs; ++i) {
      levels[i] = RoundAndSaturate(values[i] / row.scale, row.zero_point, 0, 255) - row.zero_point;
    }
  }

  // Writes a pixel's window as [group][tap][input channel], less the zero points.
  void GatherWindow(const uint8_t* input, int64_t pixel, int16_t* window) const {
    ForEachSourcePixel(axes_, spec_.transposed, pixel, [&](int64_t tap, int64_t source) {
      for (int64_t group = 0; group < spec_.groups; ++group) {
        const int16_t zero_point = ZeroPointOrZero(spec_.input.quantization, group);
        const uint8_t* from = input + source * input_stride_ + group * layout_.inputs;
        int16_t* to = window + group * depth_ + tap * layout_.inputs;
        const int64_t count = layout_.inputs;
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) to[i] = from[i] - zero_point;
      }
    });
  }

  void RunBlock(const KernelArgs& args, const int16_t* weights, DynamicQuantization whole,
                int64_t first, int64_t count, int16_t* block) const {
    std::fill_n(block, RoundUp(count, kTilePixels) * pixel_size(), 0);
    float row_scales[kBlockPixels];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t pixel = first + i;
      const DynamicQuantization row =
          spec_.dynamic == ConvSpec::Dynamic::kPerRow ? MeasureRows(args, pixel, pixel + 1) : whole;
      row_scales[i] = row.scale;
      if (spec_.dynamic == ConvSpec::Dynamic::kNo) {
        GatherWindow(static_cast<const uint8_t*>(args.inputs[0]), pixel, block + i * pixel_size());
      } else {
        QuantizeRow(static_cast<const float*>(args.inputs[0]) + pixel * input_stride_, row,
                    block + i * pixel_size());
      }
    }
    for (int64_t group = 0; group < spec_.groups; ++group) {
      const int16_t* const windows = block + group * depth_;
      const int64_t end = (group + 1) * layout_.outputs;
      int64_t channel = group * layout_.outputs;
      for (; channel + kTileChannels <= end; channel += kTileChannels) {
        for (int64_t i = 0; i < count; i += kTilePixels) {
          int32_t sums[kTilePixels][kTileChannels];
          DotTile(windows + i * pixel_size(), pixel_size(), weights + channel * depth_, depth_,
                  sums);
          for (int64_t j = i; j < std::min(i + kTilePixels, count); ++j)
            Store(args, first + j, channel, sums[j - i], row_scales[j]);
        }
      }
      for (; channel < end; ++channel) {
        for (int64_t i = 0; i < count; ++i) {
          const int32_t sum[] = {
              Dot(windows + i * pixel_size(), weights + channel * depth_, depth_)};
          Store(args, first + i, channel, sum, row_scales[i]);
        }
      }
    }
  }

  template <int kChannels>
  void Store(const KernelArgs& args, int64_t pixel, int64_t channel,
             const int32_t (&sums)[kChannels], float row_scale) const {
    if (spec_.output.dtype == DType::kInt32) {
      std::ranges::copy(sums,
                        static_cast<int32_t*>(args.outputs[0]) + pixel * output_stride_ + channel);
      return;
    }
    for (const int32_t sum : sums) Finish(args, pixel, channel++, sum, row_scale);
  }

  float Residual(const KernelArgs& args, int64_t pixel, int64_t channel) const {
    if (!spec_.residual.defined()) return 0;
    const int64_t index = pixel * residual_stride_ + channel;
    if (spec_.residual.dtype == DType::kFloat32) {
      return static_cast<const float*>(args.inputs[1])[index];
    }
    const Quantization& quantization = spec_.residual.quantization;
    const int level = static_cast<const uint8_t*>(args.inputs[1])[index];
    return (level - quantization.ZeroPointAt(channel)) * quantization.ScaleAt(channel);
  }

  void Finish(const KernelArgs& args, int64_t pixel, int64_t channel, int64_t sum,
              float row_scale) const {
    const int64_t index = pixel * output_stride_ + channel;
    const float input_scale = row_scale * ScaleOrOne(spec_.input.quantization, channel);
    float y = sum * (input_scale * ScaleOrOne(spec_.weight_quantization, channel));
    if (!spec_.bias.empty()) y += spec_.bias[channel];
    if (spec_.runtime_bias) y += static_cast<const float*>(args.inputs[3])[channel];
    const float residual = Residual(args, pixel, channel);
    y = spec_.activation(spec_.residual_last ? y : y + residual);
    if (!spec_.post_scale.empty()) y *= spec_.post_scale[channel];
    if (!spec_.post_shift.empty()) y += spec_.post_shift[channel];
    if (spec_.residual_last) y += residual;
    if (spec_.output.dtype == DType::kFloat32) {
      static_cast<float*>(args.outputs[0])[index] = y;
      return;
    }
    const Quantization& output = spec_.output.quantization;
    static_cast<uint8_t*>(args.outputs[0])[index] =
        RoundAndSaturate(y / output.ScaleAt(channel) + output.OffsetAt(channel),
                         output.ZeroPointAt(channel), 0, 255);
  }

  ConvSpec spec_;
  std::array<WindowAxis, 3> axes_;
  WeightLayout layout_;
  int64_t depth_;
  int64_t pixels_;
  int64_t input_stride_;
  int64_t residual_stride_;
  int64_t output_stride_;
  int threads_;
  std::shared_ptr<const std::vector<int16_t>> weights_;  // Null if they come at run time.
};

}  // namespace

KernelOr MakePortableInt8Conv(const ConvSpec& spec, const KernelContext& context) {
  return std::make_unique<PortableInt8Conv>(spec, context);
}

}  // namespace octet::internal
