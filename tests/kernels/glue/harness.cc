#include "tests/kernels/glue/harness.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "graph/base/rounding.h"
#include "kernels/parallel.h"
#include "tests/kernels/targets/runnable.h"
#include "tests/support/status.h"

namespace octet::internal {
namespace {

constexpr uint8_t kGuard = 0xa5;
constexpr int64_t kGuardBytes = 64;

std::vector<Operand> RunOnce(const Kernel& kernel, int threads,
                             const std::vector<const Operand*>& inputs,
                             const std::vector<Format>& formats) {
  std::vector<const void*> from(inputs.size());
  std::vector<void*> to(formats.size());
  std::vector<Operand> outputs(formats.size());
  for (size_t i = 0; i < inputs.size(); ++i) from[i] = inputs[i]->data();
  for (size_t i = 0; i < formats.size(); ++i) {
    if (formats[i].defined()) outputs[i] = Operand::Output(formats[i]);
    to[i] = outputs[i].data();
  }
  const auto size = static_cast<int64_t>(kernel.scratch_bytes() + kReadSlack);
  Tensor scratch = Tensor::Uninitialized(DType::kUint8, {size});
  std::memset(scratch.data(), 0xff, size);  // NaN
  const ThreadScope scope(threads);
  Must(kernel.Run({from.data(), to.data(), scratch.data<std::byte>()}));
  EXPECT_TRUE(std::ranges::all_of(scratch.values<uint8_t>().last(kReadSlack),
                                  [](uint8_t byte) { return byte == 0xff; }));
  return outputs;
}

}  // namespace

int64_t Dice::Int(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }

float Dice::Real(float low, float high) {
  return low + (high - low) * static_cast<float>(random_() >> 8) / (1 << 24);
}

Quantization Dice::Levels(int64_t channels, int axis, bool with_offset) {
  const auto count = [&] { return Chance(0.8F) ? channels : 1; };
  Quantization result{.axis = axis};
  for (int64_t i = count(); i > 0; --i) result.scale.push_back(Real(0.01F, 0.06F));
  for (int64_t i = count(); i > 0; --i) result.zero_point.push_back(OneOf({0, 255, Int(1, 254)}));
  for (int64_t i = with_offset ? count() : 0; i > 0; --i) result.offset.push_back(Real(-9, 9));
  return result;
}

Format Dice::Encoded(Format format, int axis, bool is_output) {
  format.dtype = Chance(0.6F) ? DType::kUint8 : DType::kFloat32;
  if (format.dtype == DType::kFloat32) return format;
  const int64_t channels = format.rank() > axis && Chance(0.4F) ? format.shape[axis] : 1;
  format.quantization = Levels(channels, axis, is_output && Chance(0.3F));
  return format;
}

Format Dice::Layout(DType dtype, const Shape& shape, bool is_output) {
  Shape order = RowMajorOrder(static_cast<int>(shape.size()));
  if (Chance(0.5F)) std::ranges::shuffle(order, random_);
  Format format{dtype, shape, Shape(shape.size())};
  int64_t stride = 1;
  for (const int64_t axis : order) {
    if (!is_output && Chance(0.12F)) continue;
    if (Chance(0.1F)) stride *= 2;
    format.strides[axis] = !is_output && Chance(0.07F) ? -stride : stride;
    stride *= shape[axis] + (Chance(0.2F) ? Int(1, 9) : 0);
  }
  return format;
}

Format Dice::Image(const Shape& shape, bool is_output) {
  Shape wider = shape;
  if (Chance(0.3F)) wider[1] += Int(1, 9);
  Format format = Format::ChannelsLast(DType::kFloat32, wider);
  format.shape = shape;
  return Encoded(format, 1, is_output);
}

void ForEachIndex(const Shape& shape, const std::function<void(const Shape&)>& body) {
  Shape index(shape.size());
  for (int64_t left = Product(shape); left > 0; --left) {
    body(index);
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

Operand::Operand(const Format& format, int64_t bytes_before, int64_t bytes_after)
    : format_(format), origin_(bytes_before) {
  const auto size = static_cast<int64_t>(SizeOf(format.dtype));
  for (int axis = 0; axis < format.rank(); ++axis) {
    const int64_t reach = (format.shape[axis] - 1) * format.strides[axis] * size;
    (reach < 0 ? origin_ : bytes_after) += std::abs(reach);
  }
  bytes_.assign(origin_ + size + bytes_after, kGuard);
}

Operand Operand::Input(const Format& format, Dice& dice, float range) {
  Operand operand(format, 0, format.quantized() ? kReadSlack : 0);
  if (format.dtype == DType::kFloat32) {
    ForEachIndex(format.shape,
                 [&](const Shape& index) { operand.SetFloat(index, dice.Real(-range, range)); });
  } else {
    const int64_t lowest = dice.Chance(0.1F) ? 255 : 0;
    for (uint8_t& byte : operand.bytes_) byte = dice.Int(lowest, 255);
  }
  return operand;
}

Operand Operand::Output(const Format& format) { return {format, kGuardBytes, kGuardBytes}; }

int64_t Operand::PositionOf(const Shape& index) const {
  int64_t elements = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    elements += index[axis] * format_.strides[axis];
  return origin_ + elements * static_cast<int64_t>(SizeOf(format_.dtype));
}

void Operand::Quantize(const Quantization& levels,
                       std::function<int64_t(const Shape&)> channel_of) {
  format_.quantization = levels;
  channel_of_ = std::move(channel_of);
}

int64_t Operand::ChannelOf(const Shape& index) const {
  if (channel_of_) return channel_of_(index);
  return format_.quantization.per_tensor() ? 0 : index[format_.quantization.axis];
}

uint64_t Operand::BitsAt(const Shape& index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes_[PositionOf(index)], SizeOf(format_.dtype));
  return bits;
}

float Operand::RealAt(const Shape& index) const {
  const auto bits = static_cast<int32_t>(BitsAt(index));
  if (!format_.quantized()) return std::bit_cast<float>(bits);
  const Quantization& levels = format_.quantization;
  const int64_t channel = ChannelOf(index);
  return static_cast<float>(bits - levels.ZeroPointAt(channel)) * levels.ScaleAt(channel);
}

void Operand::SetFloat(const Shape& index, float value) {
  std::memcpy(&bytes_[PositionOf(index)], &value, sizeof(value));
}

testing::AssertionResult Operand::Holds(const std::function<double(const Shape&)>& expected,
                                        double tolerance) const {
  std::string failure;
  ForEachIndex(format_.shape, [&](const Shape& index) {
    const auto wanted = static_cast<float>(expected(index));
    const float slack = std::isfinite(wanted) ? tolerance * std::max(std::abs(wanted), 1.0F) : 0;
    const auto stored = [&](float value) -> float {
      if (!format_.quantized()) return value;
      const Quantization& levels = format_.quantization;
      const int64_t channel = ChannelOf(index);
      return RoundAndSaturate(value / levels.ScaleAt(channel) + levels.OffsetAt(channel),
                              levels.ZeroPointAt(channel), 0, 255);
    };
    const float actual = format_.quantized() ? BitsAt(index) : RealAt(index);
    const bool close = actual >= stored(wanted - slack) && actual <= stored(wanted + slack);
    if (close || (std::isnan(actual) && std::isnan(wanted)) || !failure.empty()) return;
    failure = absl::StrCat(ToString(index), " of ", ToString(format_.shape), " is ", actual,
                           ", not ", stored(wanted));
  });
  return failure.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << failure;
}

bool Operand::GuardsIntact() const {
  if (!format_.defined()) return true;
  std::vector<uint8_t> rest = bytes_;
  ForEachIndex(format_.shape, [&](const Shape& index) {
    std::memset(&rest[PositionOf(index)], kGuard, SizeOf(format_.dtype));
  });
  return rest == std::vector<uint8_t>(rest.size(), kGuard);
}

std::vector<Operand> RunOnAnyThreads(const KernelMaker& make, Isa isa, const std::string& name,
                                     const std::vector<const Operand*>& inputs,
                                     const std::vector<Format>& outputs) {
  const auto run = [&](int threads) {
    const auto kernel = Must(make({.threads = threads, .isa = isa}));
    if (kernel == nullptr) throw std::runtime_error("the spec is not taken");
    EXPECT_EQ(kernel->name(), name);
    return RunOnce(*kernel, threads, inputs, outputs);
  };
  std::vector<Operand> serial = run(1);
  std::vector<Operand> parallel = run(3);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_TRUE(serial[i].GuardsIntact());
    EXPECT_TRUE(serial[i].bytes() == parallel[i].bytes());
  }
  return serial;
}

std::vector<Operand> RunOnAllTargets(const KernelMaker& make,
                                     const std::function<std::string(Isa)>& name,
                                     const std::vector<const Operand*>& inputs,
                                     const std::vector<Format>& outputs) {
  // Which NaN an operation gives is not defined.
  const auto bits = [&](std::vector<Operand>& operands, size_t i) {
    std::vector<uint8_t> bytes = operands[i].bytes();
    for (size_t at = 0; outputs[i].dtype == DType::kFloat32 && at + 4 <= bytes.size(); at += 4) {
      float value = 0;
      std::memcpy(&value, &bytes[at], sizeof(value));
      if (std::isnan(value)) std::memset(&bytes[at], 0xff, sizeof(value));
    }
    return bytes;
  };
  std::vector<Operand> first;
  for (const Isa isa : RunnableTargets()) {
    SCOPED_TRACE(Name(isa));
    std::vector<Operand> results = RunOnAnyThreads(make, isa, name(isa), inputs, outputs);
    for (size_t i = 0; i < first.size(); ++i) EXPECT_TRUE(bits(results, i) == bits(first, i));
    if (first.empty()) first = std::move(results);
  }
  return first;
}

void CheckKernel(const KernelMaker& make, const std::string& variant,
                 const std::vector<const Operand*>& inputs, const std::vector<Format>& outputs,
                 const std::function<void(const std::vector<Operand>&)>& check) {
  check(RunOnAnyThreads(make, Isa::kBaseline, "portable:" + variant, inputs, outputs));
  const auto name = [&](Isa isa) { return absl::StrCat(Name(isa), ":", variant); };
  check(RunOnAllTargets(make, name, inputs, outputs));
}

}  // namespace octet::internal
