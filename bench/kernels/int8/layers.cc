// The int8 layers that take most of the time in the benchmark models, each on its own.
#include <benchmark/benchmark.h>

#include <limits>
#include <random>

#include "kernels/int8/conv.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

enum Tail { kRelu, kResidualRelu, kSwish, kHardSwish, kGelu, kFloatResidual, kDynamic };

constexpr int64_t kDepthwise = 0;

struct Layer {
  const char* model;
  int64_t inputs;
  int64_t outputs;  // Or kDepthwise.
  int64_t height;   // Of the output.
  int64_t width;
  int64_t kernel = 1;
  int64_t stride = 1;
  Tail tail = kRelu;
};

constexpr Layer kLayers[] = {
    {"resnet18", 3, 64, 112, 112, 7, 2},
    {"resnet18", 64, 64, 56, 56, 3},
    {"resnet18", 64, 128, 28, 28, 3, 2},
    {"resnet18", 128, 128, 28, 28, 3, 1, kResidualRelu},
    {"resnet18", 256, 256, 14, 14, 3},
    {"resnet18", 512, 512, 7, 7, 3},
    {"resnet50", 64, 256, 56, 56, 1, 1, kResidualRelu},
    {"resnet50", 256, 64, 56, 56},
    {"resnet50", 1024, 256, 14, 14},
    {"resnet50", 512, 2048, 7, 7, 1, 1, kResidualRelu},
    {"resnet50", 2048, 1000, 1, 1},
    {"mobilenetv2", 3, 32, 112, 112, 3, 2},
    {"mobilenetv2", 32, kDepthwise, 112, 112, 3},
    {"mobilenetv2", 16, 96, 112, 112},
    {"mobilenetv2", 96, kDepthwise, 56, 56, 3, 2},
    {"mobilenetv2", 144, kDepthwise, 56, 56, 3},
    {"mobilenetv2", 144, 24, 56, 56, 1, 1, kResidualRelu},
    {"mobilenetv2", 384, kDepthwise, 14, 14, 3},
    {"mobilenetv2", 64, 384, 14, 14},
    {"mobilenetv2", 960, kDepthwise, 7, 7, 3},
    {"yolox", 12, 16, 208, 208, 3, 1, kSwish},
    {"yolox", 32, 32, 104, 104, 1, 1, kSwish},
    {"yolox", 64, kDepthwise, 52, 52, 3, 1, kSwish},
    {"yolox", 128, 128, 26, 26, 1, 1, kSwish},
    {"ultraface", 3, 16, 120, 160, 3, 2},
    {"ultraface", 16, 32, 120, 160},
    {"ultraface", 64, 12, 30, 40},
    {"ppocr_det", 8, 32, 320, 320},
    {"ppocr_det", 96, 24, 160, 160, 3},
    {"ppocr_det", 480, kDepthwise, 20, 20, 5, 1, kHardSwish},
    {"distilbert", 768, 3072, 128, 1, 1, 1, kGelu},
    {"distilbert", 3072, 768, 128, 1, 1, 1, kFloatResidual},
    {"distilbert", 768, 768, 128, 1, 1, 1, kDynamic},
    {"minilm", 384, 1536, 128, 1, 1, 1, kGelu},
    {"vit", 3, 768, 14, 14, 16, 16},
    {"vit", 768, 3072, 197, 1, 1, 1, kGelu},
};

// Each byte is in [low, high]. Small bytes also make finite floats.
Tensor RandomBytes(DType dtype, const Shape& shape, int low, int high) {
  std::minstd_rand random;
  Tensor tensor = Tensor::Uninitialized(dtype, shape);
  for (size_t i = 0; i < tensor.bytes(); ++i) {
    tensor.data<int8_t>()[i] = low + random() % (high - low + 1);
  }
  return tensor;
}

void SetType(Format& format, DType dtype) {
  format.dtype = dtype;
  format.quantization = dtype == DType::kUint8 ? Quantization{{0.05}, {0}} : Quantization{};
}

void AddTail(Tail tail, ConvSpec& spec) {
  SetType(spec.input, tail == kDynamic ? DType::kFloat32 : DType::kUint8);
  SetType(spec.output, tail >= kFloatResidual ? DType::kFloat32 : DType::kUint8);
  if (tail == kResidualRelu || tail == kFloatResidual) spec.residual = spec.output;
  if (tail <= kResidualRelu) {
    spec.activation = {Activation::kClip, 0, std::numeric_limits<float>::infinity()};
  }
  if (tail == kSwish) spec.activation = {Activation::kSwish, 1};
  if (tail == kHardSwish) spec.activation = {Activation::kHardSwish};
  if (tail == kGelu) spec.activation = {Activation::kGelu};
  if (tail == kDynamic) spec.dynamic = ConvSpec::Dynamic::kPerRow;
}

ConvSpec SpecOf(const Layer& layer) {
  const bool depthwise = layer.outputs == kDepthwise;
  const int64_t outputs = depthwise ? layer.inputs : layer.outputs;
  const Shape input = {layer.height * layer.stride, layer.width * layer.stride};
  const Shape pads(2, layer.kernel % 2 == 1 ? layer.kernel / 2 : 0);
  ConvSpec spec{
      .input = Format::ChannelsLast(DType::kUint8, {1, layer.inputs, input[0], input[1]}),
      .output = Format::ChannelsLast(DType::kUint8, {1, outputs, layer.height, layer.width}),
      .window = {Shape(2, layer.kernel),
                 Shape(2, layer.stride),
                 {1, 1},
                 pads,
                 pads,
                 input,
                 {layer.height, layer.width}},
      .groups = depthwise ? layer.inputs : 1,
      // Any five of these are a safe group.
      .weights =
          RandomBytes(DType::kInt8,
                      {outputs, depthwise ? 1 : layer.inputs, layer.kernel, layer.kernel}, -25, 25),
      .weight_quantization = {{0.001}, {0}}};
  AddTail(layer.tail, spec);
  return spec;
}

Tensor BufferFor(const Format& format) {
  return RandomBytes(
      DType::kUint8,
      {static_cast<int64_t>(Product(format.shape) * SizeOf(format.dtype) + kReadSlack)}, 60, 63);
}

void RunLayer(benchmark::State& state, const Layer& layer) {
  const int threads = state.range(0);
  const ConvSpec spec = SpecOf(layer);
  WeightCache cache;
  const KernelOr made = MakeInt8Conv(spec, {.threads = threads, .weights = &cache});
  if (!made.ok() || *made == nullptr) return state.SkipWithError("needs AVX2");
  const Kernel& kernel = **made;
  const Tensor input = BufferFor(spec.input);
  const Tensor residual = BufferFor(spec.output);
  Tensor output = BufferFor(spec.output);
  Tensor scratch(DType::kUint8, {static_cast<int64_t>(kernel.scratch_bytes() + kReadSlack)});
  const void* inputs[] = {input.data(), residual.data()};
  void* outputs[] = {output.data()};
  const ThreadScope scope(threads);
  while (state.KeepRunning())
    kernel.Run({inputs, outputs, scratch.data<std::byte>()}).IgnoreError();
  state.SetLabel(kernel.name());
  state.counters["GMAC"] = {spec.multiply_adds() * 1e-9,
                            benchmark::Counter::kIsIterationInvariantRate};
}

void PackLayer(benchmark::State& state, const Layer& layer) {
  const ConvSpec spec = SpecOf(layer);
  while (state.KeepRunning()) {
    WeightCache cache;
    benchmark::DoNotOptimize(MakeInt8Conv(spec, {.weights = &cache}));
  }
  state.SetItemsProcessed(state.iterations() * spec.weights.size());
}

void RegisterLayers() {
  for (const Layer& layer : kLayers) {
    const std::string name =
        absl::StrCat(layer.model, "/", layer.inputs, "-",
                     layer.outputs == kDepthwise ? "dw" : absl::StrCat(layer.outputs), "/",
                     layer.height, "x", layer.width, "/k", layer.kernel, "s", layer.stride);
    benchmark::RegisterBenchmark("run/" + name, RunLayer, layer)
        ->ArgName("threads")
        ->Arg(1)
        ->Arg(2)
        ->UseRealTime()
        ->Unit(benchmark::kMicrosecond);
    benchmark::RegisterBenchmark("pack/" + name, PackLayer, layer)->Unit(benchmark::kMicrosecond);
  }
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  octet::internal::RegisterLayers();
  benchmark::RunSpecifiedBenchmarks();
}
