#include "kernels/selection/padding.h"

#include <algorithm>
#include <cstring>

#include "kernels/conv_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// A padded image may have so many times the elements of the input and the output, and some more.
constexpr double kMostGrowth = 16;
constexpr double kFreeElements = 1 << 20;
constexpr double kNanosecondsPerByte = 0.1;

class PaddingCopy final : public Kernel {
 public:
  PaddingCopy(const ConvSpec& spec, const ConvSpec& padded)
      : from_(WindowAxes(spec)),
        to_(WindowAxes(padded)),
        images_(spec.input.shape[0]),
        pixel_bytes_(spec.input_channels() * static_cast<int64_t>(SizeOf(spec.input.dtype))),
        stride_bytes_(spec.input.PixelStride() * static_cast<int64_t>(SizeOf(spec.input.dtype))),
        fill_(ZeroPointOrZero(spec.input.quantization, 0)) {}

  std::string name() const override { return "portable:pad"; }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t line_bytes = to_[2].input * pixel_bytes_;
    ParallelFor(images_ * to_[0].input * to_[1].input, kNanosecondsPerByte * line_bytes,
                [&](int64_t begin, int64_t end, int /*thread*/) {
                  for (int64_t line = begin; line < end; ++line) {
                    WriteLine(SourceLine(static_cast<const char*>(args.inputs[0]), line),
                              static_cast<char*>(args.outputs[0]) + line * line_bytes);
                  }
                });
    return absl::OkStatus();
  }

 private:
  // Null for a line in the padding.
  const char* SourceLine(const char* input, int64_t line) const {
    const int64_t row = line % to_[1].input - from_[1].pad;
    const int64_t slice = line / to_[1].input % to_[0].input - from_[0].pad;
    const int64_t image = line / to_[1].input / to_[0].input;
    if (row < 0 || row >= from_[1].input || slice < 0 || slice >= from_[0].input) return nullptr;
    const int64_t source = (image * from_[0].input + slice) * from_[1].input + row;
    return input + source * from_[2].input * stride_bytes_;
  }

  void WriteLine(const char* from, char* to) const {
    const int64_t width = to_[2].input;
    const int64_t before = from == nullptr ? width : std::min(from_[2].pad, width);
    const int64_t count = std::min(from_[2].input, width - before);
    std::memset(to, fill_, before * pixel_bytes_);
    to += before * pixel_bytes_;
    std::memset(to + count * pixel_bytes_, fill_, (width - before - count) * pixel_bytes_);
    if (from == nullptr) return;
    const int64_t run = stride_bytes_ == pixel_bytes_ ? count : 1;
    for (int64_t i = 0; i < count; i += run)
      std::memcpy(to + i * pixel_bytes_, from + i * stride_bytes_, run * pixel_bytes_);
  }

  std::array<WindowAxis, 3> from_;
  std::array<WindowAxis, 3> to_;
  int64_t images_;
  int64_t pixel_bytes_;
  int64_t stride_bytes_;
  int fill_;  // Each byte of the padding.
};

}  // namespace

KernelOr MakeWithPaddedInput(const ConvSpec& spec, ConvMaker make) {
  ConvSpec padded = spec;
  Window& window = padded.window;
  auto elements = static_cast<double>(Product(spec.input.shape, 0, 2));
  for (int i = 0; i < window.rank(); ++i) {
    window.input[i] = padded.input.shape[2 + i] = (window.output[i] - 1) * window.strides[i] +
                                                  (window.kernel[i] - 1) * window.dilations[i] + 1;
    window.pads_begin[i] = window.pads_end[i] = 0;
    elements *= window.input[i];
  }
  const int64_t operands = Product(spec.input.shape) + Product(spec.output.shape);
  if (elements > kMostGrowth * operands + kFreeElements) return nullptr;
  padded.input.strides = Format::ChannelsLast(spec.input.dtype, padded.input.shape).strides;
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> layer, make(padded));
  if (layer == nullptr) return nullptr;

  auto chain = std::make_unique<KernelChain>(layer->name() + "+pad");
  std::vector<KernelChain::Place> inputs = KernelChain::InputsOf(spec);
  inputs[0] = chain->Stage(padded.input);
  chain->Append(std::make_unique<PaddingCopy>(spec, padded), {KernelChain::Input(0)}, inputs[0]);
  chain->Append(std::move(layer), inputs, KernelChain::Output());
  return chain;
}

}  // namespace octet::internal
