// Times the kernels between the layers, on one thread, at the sizes of well-known models.
#include <random>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kBufferFloats = 4 << 20;

// Large enough for every case, and valid both as floats and as levels.
Tensor RandomBuffer() {
  Tensor buffer = Tensor::Uninitialized(kFloat, {kBufferFloats});
  std::minstd_rand random(1);
  for (float& value : buffer.values<float>())
    value = std::uniform_real_distribution<float>()(random);
  return buffer;
}

// `items` are elements written, or multiply-adds for attention.
template <typename Spec>
void Add(const std::string& name, const Spec& spec, int64_t items) {
  benchmark::RegisterBenchmark(name, [=](benchmark::State& state) {
    static const Tensor input = RandomBuffer();
    static Tensor output(kFloat, {kBufferFloats});
    const KernelOr kernel = MakeKernel(spec, {});
    if (!kernel.ok()) return state.SkipWithError(kernel.status().ToString());
    Tensor scratch(DType::kUint8, {static_cast<int64_t>((*kernel)->scratch_bytes() + kReadSlack)});
    const float* const first = input.data<float>();
    const void* const inputs[] = {first, first + kBufferFloats / 4, first + kBufferFloats / 2,
                                  first};
    void* const outputs[] = {output.data(), output.data<float>() + kBufferFloats / 2};
    for ([[maybe_unused]] auto iteration : state)
      benchmark::DoNotOptimize((*kernel)->Run({inputs, outputs, scratch.data<std::byte>()}));
    state.SetItemsProcessed(state.iterations() * items);
    state.SetLabel((*kernel)->name());
  })->Unit(benchmark::kMicrosecond);
}

Format Floats(const Shape& shape) { return Format::ChannelsLast(kFloat, shape); }
Format Planar(const Shape& shape) { return Format::RowMajor(kFloat, shape); }

Format Bytes(const Shape& shape, int64_t scales = 1) {
  Format format = Format::ChannelsLast(DType::kUint8, shape);
  format.quantization = {std::vector<float>(scales, 0.01F), {3}};
  return format;
}

Format Strided(Format format, const Shape& strides) {
  format.strides = strides;
  return format;
}

void AddCopies() {
  const auto add = [](const std::string& name, const Format& from, const Format& to) {
    Add("copy/" + name, CopySpec{from, to}, Product(to.shape));
  };
  const Shape image = {1, 3, 224, 224};
  add("input_to_uint8", Planar(image), Bytes(image));
  add("input_to_float", Planar(image), Floats(image));
  const Shape scores = {1, 21, 257, 257};
  add("output_from_float", Floats(scores), Planar(scores));
  add("output_from_uint8", Bytes(scores), Planar(scores));
  const Shape focus = {1, 3, 208, 208};
  add("focus", Strided(Planar(focus), {0, 416 * 416, 832, 2}),
      Strided(Bytes(focus), {0, 1, 208 * 12, 12}));
  const Shape half = {1, 16, 104, 104};
  add("concat", Bytes(half), Strided(Bytes(half), {0, 1, 104 * 32, 32}));
  const Shape groups = {784, 2, 58};
  add("shuffle", Format::RowMajor(DType::kUint8, groups),
      Format::Dense(DType::kUint8, groups, {0, 2, 1}));
}

void AddElementwise() {
  const auto add = [](const std::string& name, const ElementwiseSpec& spec) {
    Add("elementwise/" + name, spec, Product(spec.output.shape));
  };
  const Shape shape = {1, 96, 80, 80};
  const Format bytes = Bytes(shape);
  const Format floats = Floats(shape);
  add("add_uint8", {ElementwiseSpec::kAdd, bytes, bytes, {}, bytes});
  add("add_per_channel", {ElementwiseSpec::kAdd, Bytes(shape, 96), bytes, {}, Bytes(shape, 96)});
  add("add_float", {ElementwiseSpec::kAdd, floats, floats, {}, floats});
  add("excite", {ElementwiseSpec::kMul, bytes, Strided(floats, {0, 1, 0, 0}), {}, bytes});
  add("swish_uint8", {ElementwiseSpec::kFirst, bytes, {}, {Activation::kSwish, 1}, bytes});
  add("gelu_float", {ElementwiseSpec::kFirst, floats, {}, {Activation::kGelu}, floats});
}

void AddPools() {
  const auto add = [](const std::string& name, PoolSpec::Kind kind, Format input, int64_t kernel,
                      int64_t stride, int64_t pad) {
    const int64_t side = input.shape[2];
    const int64_t out = (side + 2 * pad - kernel) / stride + 1;
    Format output = Format::ChannelsLast(input.dtype, {1, input.shape[1], out, out});
    output.quantization = input.quantization;
    const Window window{{kernel, kernel}, {stride, stride}, {1, 1},    {pad, pad},
                        {pad, pad},       {side, side},     {out, out}};
    Add("pool/" + name, PoolSpec{kind, window, input, output}, Product(output.shape));
  };
  add("max3_uint8", PoolSpec::kMax, Bytes({1, 64, 112, 112}), 3, 2, 1);
  add("max3_float", PoolSpec::kMax, Floats({1, 64, 112, 112}), 3, 2, 1);
  add("max13_uint8", PoolSpec::kMax, Bytes({1, 128, 13, 13}), 13, 1, 6);
  add("average2_uint8", PoolSpec::kAverage, Bytes({1, 128, 56, 56}), 2, 2, 0);
  add("global_small", PoolSpec::kAverage, Bytes({1, 2048, 7, 7}), 7, 1, 0);
  add("global_large", PoolSpec::kAverage, Bytes({1, 96, 160, 160}), 160, 1, 0);
}

void AddResizes() {
  const auto add = [](const std::string& name, const Format& from, const Format& to, float weight) {
    ResizeSpec spec{.input = from, .output = to};
    for (int64_t i = 0; i < to.shape[2]; ++i) {
      const auto first = static_cast<int32_t>(i * (from.shape[2] - 1) / to.shape[2]);
      spec.rows.push_back({first, first + 1, weight});
    }
    spec.columns = spec.rows;
    Add("resize/" + name, spec, Product(to.shape));
  };
  add("nearest_uint8", Bytes({1, 24, 40, 40}), Bytes({1, 24, 160, 160}), 0);
  add("bilinear_uint8", Bytes({1, 64, 33, 33}), Bytes({1, 64, 129, 129}), 0.25F);
  add("bilinear_float", Floats({1, 21, 33, 33}), Floats({1, 21, 257, 257}), 0.25F);
  add("bilinear_planar", Floats({21, 1, 33, 33}), Floats({21, 1, 257, 257}), 0.25F);
}

void AddAttention(const std::string& name, int64_t tokens, int64_t depth, bool masked) {
  constexpr int64_t kHeads = 12;
  const Format heads = Format::Dense(kFloat, {1, kHeads, tokens, depth}, {0, 2, 1, 3});
  AttentionSpec spec{heads, heads, heads, {}, heads, 0.125F, {{0.01F}, {128}}};
  spec.output.dtype = DType::kUint8;
  if (masked) spec.mask = {kFloat, {1, kHeads, tokens, tokens}, {0, 0, 0, 1}};
  Add("attention/" + name, spec, 2 * kHeads * tokens * tokens * depth);
}

void AddTransformerSteps() {
  const std::vector<float> ones(768, 1);
  Add("norm/vit", NormSpec{197, 768, true, 1e-5F, ones, ones, true, {{0.1F}, {128}}}, 197 * 768);
  for (const int64_t width : {2, 21, 100, 1000})
    Add(absl::StrCat("softmax/", width), SoftmaxSpec{42000 / width, width}, 42000);
  AddAttention("minilm", 128, 32, true);
  AddAttention("distilbert", 128, 64, true);
  AddAttention("vit", 197, 64, false);
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  octet::internal::AddCopies();
  octet::internal::AddElementwise();
  octet::internal::AddPools();
  octet::internal::AddResizes();
  octet::internal::AddTransformerSteps();
  benchmark::RunSpecifiedBenchmarks();
}
