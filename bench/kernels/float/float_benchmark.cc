// Times float32 layers with a bias and a Relu, on one thread. Items are multiply-adds.
#include <limits>
#include <vector>

#include "benchmark/benchmark.h"
#include "kernels/parallel.h"
#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

Tensor Ones(const Shape& shape) { return MakeTensor(shape, std::vector<float>(Product(shape), 1)); }

// Zero outputs mean a depthwise layer.
ConvSpec SquareLayer(int64_t inputs, int64_t outputs, int64_t side, int64_t kernel,
                     int64_t stride) {
  ConvSpec spec;
  spec.groups = outputs == 0 ? inputs : 1;
  if (outputs == 0) outputs = inputs;
  const auto both = [](int64_t value) { return Shape{value, value}; };
  spec.input = Format::ChannelsLast(DType::kFloat32, {1, inputs, side * stride, side * stride});
  spec.output = Format::ChannelsLast(DType::kFloat32, {1, outputs, side, side});
  spec.window = {both(kernel),     both(stride),        both(1),   both(kernel / 2),
                 both(kernel / 2), both(side * stride), both(side)};
  spec.weights = Ones({outputs, inputs / spec.groups, kernel, kernel});
  spec.bias.assign(outputs, 1);
  spec.activation = {Activation::kClip, 0, std::numeric_limits<float>::infinity()};
  return spec;
}

void Layer(benchmark::State& state) {
  const ConvSpec spec =
      SquareLayer(state.range(0), state.range(1), state.range(2), state.range(3), state.range(4));
  const ThreadScope scope(1);
  WeightCache cache;
  // Without an instruction set of its own, Octet leaves a layer to oneDNN, which finds its own.
  const KernelOr kernel =
      MakeKernel(spec, {.isa = state.range(5) ? DetectIsa() : Isa::kBaseline, .weights = &cache});
  if (!kernel.ok()) return state.SkipWithError(kernel.status().ToString());
  const Tensor input = Ones(spec.input.shape);
  Tensor output = Ones(spec.output.shape);
  Tensor scratch(DType::kUint8, {static_cast<int64_t>((*kernel)->scratch_bytes())});
  const void* const inputs[] = {input.data(), nullptr};
  void* const outputs[] = {output.data()};
  for ([[maybe_unused]] auto iteration : state)
    benchmark::DoNotOptimize((*kernel)->Run({inputs, outputs, scratch.data<std::byte>()}));
  state.SetItemsProcessed(state.iterations() * spec.multiply_adds());
  state.SetLabel((*kernel)->name());
}

void AddLayers(benchmark::Benchmark* target) {
  const std::vector<Shape> layers = {
      {3, 64, 112, 7, 2},  {64, 64, 56, 3, 1},    {256, 256, 14, 3, 1},  {512, 512, 7, 3, 1},
      {64, 256, 56, 1, 1}, {1024, 256, 14, 1, 1}, {2048, 1000, 1, 1, 1}, {3, 16, 160, 3, 2},
      {12, 16, 208, 3, 1}, {16, 96, 112, 1, 1},   {144, 24, 56, 1, 1},   {96, 24, 160, 3, 1},
      {16, 0, 160, 3, 1},  {96, 0, 56, 3, 2},     {144, 0, 56, 3, 1},    {960, 0, 7, 3, 1},
      {480, 0, 20, 5, 1},  {768, 3072, 14, 1, 1}, {3072, 768, 14, 1, 1}};
  target->ArgNames({"in", "out", "side", "kernel", "stride", "own"});
  for (Shape layer : layers) {
    layer.push_back(0);
    target->Args(layer);
    layer.back() = 1;
    target->Args(layer);
  }
}

BENCHMARK(Layer)->Apply(AddLayers)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace octet::internal

BENCHMARK_MAIN();
