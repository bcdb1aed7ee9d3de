#include "tests/kernels/int8/layers.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/parallel.h"
#include "kernels/saturation.h"
#include "tests/support/status.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

constexpr uint8_t kUntouched = 0xa5;

int64_t PixelsOf(const Format& format) { return format.shape[0] * Product(format.shape, 2); }

Format WithPixelStride(DType dtype, const Shape& shape, int64_t pixel_stride) {
  Shape wider = shape;
  wider[1] = pixel_stride;
  Format format = Format::ChannelsLast(dtype, wider);
  format.shape = shape;
  return format;
}

// Quantized operands get the slack that kernels may read, and floats none.
Tensor RandomOperand(std::mt19937& random, const Format& format) {
  const int64_t size = (PixelsOf(format) - 1) * format.PixelStride() + format.shape[1];
  if (format.dtype == DType::kFloat32) return RandomTensor(random, {size}, -2, 2);
  return RandomTensor(random, {size + int64_t{kReadSlack}}, 0, 255, DType::kUint8);
}

std::vector<int32_t> RandomZeroPoints(std::mt19937& random, int64_t count) {
  std::vector<int32_t> zero_points(count);
  for (int32_t& zero_point : zero_points) zero_point = random() % 256;
  return zero_points;
}

std::vector<float> RandomFloats(std::mt19937& random, int64_t count, double low, double high) {
  return ToFloats(RandomTensor(random, {count}, low, high));
}

// Cuts down the weights of either sign in each group, so that many groups reach the bound exactly.
void ShrinkToBound(const LayerShape& shape, int group_size, Tensor& weights) {
  const auto groups =
      SaturationGroups({shape.inputs, shape.outputs, shape.groups, shape.kernel}, group_size);
  const int64_t depth = shape.inputs * Product(shape.kernel);
  for (int64_t first = 0; first < weights.size(); first += depth) {
    int8_t* channel = weights.data<int8_t>() + first;
    for (const WeightGroup& group : groups) {
      for (const int sign : {1, -1}) {
        int room = kSafeWeightSum;
        for (const int32_t index : group) {
          if (sign * channel[index] <= 0) continue;
          channel[index] = sign * std::min(room, sign * channel[index]);
          room -= sign * channel[index];
        }
      }
    }
  }
}

void AddWeights(std::mt19937& random, const LayerShape& shape, WeightKind kind, ConvSpec& spec) {
  Shape extents = shape.transposed ? Shape{shape.groups * shape.inputs, shape.outputs}
                                   : Shape{shape.groups * shape.outputs, shape.inputs};
  extents.insert(extents.end(), shape.kernel.begin(), shape.kernel.end());
  spec.weight_quantization = {.scale = {1}, .zero_point = {0}};
  if (kind == WeightKind::kUnsignedWithZeroPoints) {
    spec.weights = RandomTensor(random, extents, 0, 255, DType::kUint8);
    spec.weight_quantization.zero_point = RandomZeroPoints(random, spec.output_channels());
    // Less its zero point, the first weight does not fit int8.
    spec.weight_quantization.zero_point[0] %= 128;
    spec.weights.data<uint8_t>()[0] = 255;
    return;
  }
  const int group_size = kind == WeightKind::kSafeQuads   ? 4
                         : kind == WeightKind::kSafePairs ? 2
                                                          : 1;
  // The groups of a transposed layer differ from phase to phase, so all its weights are small.
  const int limit = shape.transposed ? 128 / group_size : 128;
  spec.weights = RandomTensor(random, extents, -limit, limit - 1, DType::kInt8);
  if (!shape.transposed) ShrinkToBound(shape, group_size, spec.weights);
}

// The input less its zero point, as [pixel][channel], and for a dynamic layer each pixel's scale.
struct CenteredInput {
  std::vector<int> levels;
  std::vector<float> scales;
};

CenteredInput Center(const Layer& layer) {
  const ConvSpec& spec = layer.spec;
  const int64_t pixels = PixelsOf(spec.input);
  const int64_t channels = spec.input_channels();
  const int64_t stride = spec.input.PixelStride();
  const std::vector<float> values = ToFloats(layer.input);
  const auto at = [&](int64_t i) { return values[i / channels * stride + i % channels]; };
  CenteredInput centered;
  if (spec.dynamic == ConvSpec::Dynamic::kNo) {
    for (int64_t i = 0; i < pixels * channels; ++i) {
      centered.levels.push_back(at(i) - spec.input.quantization.ZeroPointAt(i % channels));
    }
    return centered;
  }
  const int64_t span = spec.dynamic == ConvSpec::Dynamic::kPerRow ? channels : pixels * channels;
  for (int64_t first = 0; first < pixels * channels; first += span) {
    float low = 0;
    float high = 0;
    for (int64_t i = first; i < first + span; ++i) {
      low = std::min(low, at(i));
      high = std::max(high, at(i));
    }
    const float scale = high > low ? (high - low) / 255 : 1;
    const float zero = std::nearbyint(-low / scale);
    for (int64_t i = first; i < first + span; ++i) {
      centered.levels.push_back(std::clamp(std::nearbyint(at(i) / scale), -zero, 255 - zero));
    }
    centered.scales.insert(centered.scales.end(), span / channels, scale);
  }
  return centered;
}

// The pixel of the larger image that a tap pairs with a pixel of the smaller; -1 for padding.
int64_t PairedPixel(const Window& window, const Shape& from, const Shape& to, int64_t pixel,
                    int64_t tap) {
  int64_t paired = 0;
  int64_t stride = 1;
  for (int axis = window.rank() - 1; axis >= 0; --axis) {
    const int64_t place = pixel % from[axis] * window.strides[axis] - window.pads_begin[axis] +
                          tap % window.kernel[axis] * window.dilations[axis];
    if (place < 0 || place >= to[axis]) return -1;
    paired += place * stride;
    stride *= to[axis];
    pixel /= from[axis];
    tap /= window.kernel[axis];
  }
  return paired + pixel * stride;
}

std::vector<double> PlainSums(const ConvSpec& spec, const int* levels) {
  const Window& window = spec.window;
  const int64_t inputs = spec.input_channels() / spec.groups;
  const int64_t outputs = spec.output_channels() / spec.groups;
  const int64_t taps = Product(window.kernel);
  const bool input_major = spec.transposed || spec.weights_input_major;
  const std::vector<int64_t> weights = ToInts(spec.weights);
  std::vector<double> sums(PixelsOf(spec.output) * spec.output_channels());
  const int64_t pixels = PixelsOf(spec.transposed ? spec.input : spec.output);
  for (int64_t i = 0; i < pixels * taps; ++i) {
    const int64_t pixel = i / taps;
    const int64_t paired = spec.transposed
                               ? PairedPixel(window, window.input, window.output, pixel, i % taps)
                               : PairedPixel(window, window.output, window.input, pixel, i % taps);
    if (paired < 0) continue;
    const int64_t source = spec.transposed ? pixel : paired;
    const int64_t target = spec.transposed ? paired : pixel;
    for (int64_t o = 0; o < spec.groups * outputs; ++o) {
      const int* x = levels + (source * spec.groups + o / outputs) * inputs;
      const int64_t first = input_major ? o / outputs * inputs * outputs + o % outputs : o * inputs;
      const int64_t* w = &weights[first * taps + i % taps];
      const int64_t step = input_major ? outputs * taps : taps;
      const int zero_point = spec.weight_quantization.ZeroPointAt(o);
      int64_t sum = 0;
      for (int64_t k = 0; k < inputs; ++k) sum += x[k] * (w[k * step] - zero_point);
      sums[target * spec.groups * outputs + o] += sum;
    }
  }
  return sums;
}

double PlainEpilogue(const Layer& layer, int64_t pixel, int64_t c, double y) {
  const ConvSpec& spec = layer.spec;
  const int64_t index = pixel * spec.residual.PixelStride() + c;
  double residual = 0;
  if (spec.residual.dtype == DType::kFloat32) residual = layer.residual.data<float>()[index];
  if (spec.residual.dtype == DType::kUint8) {
    residual = (layer.residual.data<uint8_t>()[index] - spec.residual.quantization.ZeroPointAt(c)) *
               spec.residual.quantization.ScaleAt(c);
  }
  if (!spec.bias.empty()) y += spec.bias[c];
  y = spec.activation(spec.residual_last ? y : y + residual);
  if (!spec.post_scale.empty()) y *= spec.post_scale[c];
  if (!spec.post_shift.empty()) y += spec.post_shift[c];
  if (spec.residual_last) y += residual;
  const Quantization& output = spec.output.quantization;
  if (output.empty()) return y;
  return std::clamp(y / output.ScaleAt(c) + output.OffsetAt(c) + output.ZeroPointAt(c), 0.0, 255.0);
}

Tensor Untouched(DType dtype, int64_t size) {
  Tensor tensor = Tensor::Uninitialized(dtype, {size});
  std::memset(tensor.data(), kUntouched, tensor.bytes());
  return tensor;
}

bool IsUntouched(const Tensor& tensor, int64_t begin, int64_t end) {
  const uint8_t* bytes = tensor.data<uint8_t>();
  return std::all_of(bytes + begin * SizeOf(tensor.dtype()), bytes + end * SizeOf(tensor.dtype()),
                     [](uint8_t byte) { return byte == kUntouched; });
}

}  // namespace

Layer RandomLayer(std::mt19937& random, const LayerShape& shape, WeightKind weights) {
  const size_t rank = shape.kernel.size();
  ConvSpec spec{.groups = shape.groups, .transposed = shape.transposed};
  spec.window = {shape.kernel,           Shape(rank, shape.stride), Shape(rank, shape.dilation),
                 Shape(rank, shape.pad), Shape(rank, shape.pad),    shape.image};
  Shape input = {shape.batch, shape.groups * shape.inputs};
  Shape output = {shape.batch, shape.groups * shape.outputs};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t reach = (shape.kernel[axis] - 1) * shape.dilation - 2 * shape.pad;
    const int64_t last = shape.image[axis] - 1;
    input.push_back(shape.image[axis]);
    output.push_back(
        1 + (shape.transposed ? last * shape.stride + reach : (last - reach) / shape.stride));
    spec.window.output.push_back(output.back());
  }
  spec.input = WithPixelStride(DType::kUint8, input, input[1] + shape.gap);
  spec.input.quantization = {.scale = {1}, .zero_point = RandomZeroPoints(random, 1)};
  spec.output = WithPixelStride(DType::kInt32, output, output[1] + shape.gap);
  AddWeights(random, shape, weights, spec);
  return {spec, RandomOperand(random, spec.input)};
}

void AddEpilogue(std::mt19937& random, DType output, DType residual, Layer& layer) {
  ConvSpec& spec = layer.spec;
  const int64_t channels = spec.output_channels();
  const double scale = 0.01 / std::sqrt(spec.weights.size() / channels);
  spec.input.quantization.scale = {0.03};
  spec.weight_quantization.scale = RandomFloats(random, channels, scale / 2, scale);
  spec.bias = RandomFloats(random, channels, -1, 1);
  spec.output.dtype = output;
  if (output == DType::kUint8) spec.output.quantization = {{0.03}, RandomZeroPoints(random, 1)};
  if (residual == DType::kUndefined) return;
  spec.residual = WithPixelStride(residual, spec.output.shape, spec.output.PixelStride() + 1);
  if (residual == DType::kUint8) spec.residual.quantization = {{0.01}, RandomZeroPoints(random, 1)};
  layer.residual = RandomOperand(random, spec.residual);
}

std::vector<double> PlainOutputs(const Layer& layer) {
  const ConvSpec& spec = layer.spec;
  const CenteredInput input = Center(layer);
  std::vector<double> values = PlainSums(spec, input.levels.data());
  if (spec.output.dtype == DType::kInt32) return values;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t pixel = i / spec.output_channels();
    const int64_t c = i % spec.output_channels();
    const double scale =
        input.scales.empty() ? spec.input.quantization.ScaleAt(c) : input.scales[pixel];
    values[i] =
        PlainEpilogue(layer, pixel, c, values[i] * scale * spec.weight_quantization.ScaleAt(c));
  }
  return values;
}

Outcome RunLayer(const Layer& layer, const KernelMaker& make, KernelContext context) {
  WeightCache cache;
  if (context.weights == nullptr) context.weights = &cache;
  const std::unique_ptr<Kernel> kernel = Must(make(layer.spec, context));
  if (kernel == nullptr) return {"none"};
  const Format& format = layer.spec.output;
  const int64_t stride = format.PixelStride();
  const int64_t size = PixelsOf(format) * stride;
  Tensor output = Untouched(format.dtype, size + kReadSlack);
  Tensor scratch = Untouched(DType::kUint8, kernel->scratch_bytes() + kReadSlack);
  const void* inputs[] = {layer.input.data(), layer.residual.data(), layer.spec.weights.data(),
                          nullptr};
  void* outputs[] = {output.data()};
  const ThreadScope scope(context.threads);
  Must(kernel->Run({inputs, outputs, scratch.data<std::byte>()}));

  bool contained = IsUntouched(scratch, kernel->scratch_bytes(), scratch.size()) &&
                   IsUntouched(output, size, output.size());
  Outcome outcome{kernel->name()};
  const Tensor doubles = Cast(output, DType::kFloat64);
  for (int64_t first = 0; first < size; first += stride) {
    const double* pixel = doubles.data<double>() + first;
    outcome.outputs.insert(outcome.outputs.end(), pixel, pixel + format.shape[1]);
    contained = contained && IsUntouched(output, first + format.shape[1], first + stride);
  }
  EXPECT_TRUE(contained) << outcome.kernel << " wrote outside its output and scratch";
  return outcome;
}

testing::AssertionResult MatchesPlainLoop(const Layer& layer, const std::vector<double>& outputs) {
  const std::vector<double> expected = PlainOutputs(layer);
  if (outputs.size() != expected.size()) {
    return testing::AssertionFailure() << outputs.size() << " outputs, not " << expected.size();
  }
  const DType dtype = layer.spec.output.dtype;
  for (size_t i = 0; i < expected.size(); ++i) {
    double tolerance = dtype == DType::kUint8 ? 0.55 : 0;
    if (dtype == DType::kFloat32) tolerance = 1e-5 * (1 + std::abs(expected[i]));
    if (std::abs(outputs[i] - expected[i]) <= tolerance) continue;
    const int64_t channels = layer.spec.output_channels();
    return testing::AssertionFailure() << "pixel " << i / channels << ", channel " << i % channels
                                       << " is " << outputs[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace octet::internal
