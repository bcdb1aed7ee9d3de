// Seeded random layers against a plain loop, on both back ends. OCTET_TEST_LAYERS sets how many,
// and OCTET_TEST_SEED where they start.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>

#include "tests/kernels/selection/selected.h"

namespace octet::internal {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int kImagesPerLayer = 3;
constexpr int64_t kMostMultiplyAdds = 250'000;  // The plain loop is not optimized.

int Setting(const char* name, int fallback) {
  const char* const text = std::getenv(name);
  return text == nullptr ? fallback : std::stoi(text);
}

// One set of weights and one window, for images of several sizes.
class RandomFamily {
 public:
  explicit RandomFamily(int seed) : random_(seed) {
    const int dimensions = OneOf({1, 2, 2, 2, 3});
    do {
      ChooseChannels();
      ChooseWindow(dimensions);
    } while (!IsCheap(WithImage(1)));
    shape_.kernel = shape_.image = window_.kernel;
    constexpr WeightKind kKinds[] = {WeightKind::kSafeQuads, WeightKind::kSafePairs,
                                     WeightKind::kSafePairs, WeightKind::kSafePairs,
                                     WeightKind::kFullRange, WeightKind::kFullRange};
    const bool is_unsigned = Chance(16);
    const ConvSpec first =
        RandomLayer(random_, shape_,
                    is_unsigned ? WeightKind::kUnsignedWithZeroPoints : kKinds[Int(0, 5)])
            .spec;
    weights_ = first.weights;
    weight_zero_points_ = first.weight_quantization.zero_point;
  }

  // True once in so many times.
  bool Chance(int times) { return Int(1, times) == 1; }

  Layer Next() {
    Window window = WithImage(OneOf({1, 4, 9, 20, 70}));
    for (int largest = 20; largest > 0 && !IsCheap(window); largest /= 2)
      window = WithImage(largest);
    LayerShape shape = shape_;
    shape.image = window.input;
    shape.kernel.assign(window.rank(), 1);
    shape.batch = IsCheap(window) ? OneOf({1, 1, 2}) : 1;
    shape.gap = OneOf({0, 0, 0, 3});
    Layer layer = RandomLayer(random_, shape, WeightKind::kFullRange);
    ConvSpec& spec = layer.spec;
    spec.window = window;
    spec.weights = weights_;
    spec.weight_quantization.zero_point = weight_zero_points_;
    Shape wider = {shape.batch, spec.output.PixelStride()};
    wider.insert(wider.end(), window.output.begin(), window.output.end());
    std::ranges::copy(window.output, spec.output.shape.begin() + 2);
    spec.output.strides = Format::ChannelsLast(DType::kInt32, wider).strides;
    if (Chance(3)) spec.input.quantization.zero_point = {0};
    if (Chance(6)) std::ranges::fill(layer.input.values<uint8_t>(), 255);
    ChooseEpilogue(layer);
    return layer;
  }

 private:
  int Int(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  int OneOf(std::initializer_list<int> values) {
    return values.begin()[Int(0, static_cast<int>(values.size()) - 1)];
  }

  void ChooseChannels() {
    shape_.transposed = Chance(7);
    shape_.groups = OneOf({1, 1, 1, 2, 3, 8});
    shape_.inputs = OneOf({1, 1, 2, 3, 4, 5, 16, 17, 32, 68});
    shape_.outputs = OneOf({1, 2, 3, 4, 8, 16, 19, 48, 64, 80});
    if (Chance(6)) {
      shape_.groups = OneOf({2, 8, 16, 21, 72});
      shape_.inputs = shape_.outputs = 1;
    }
  }

  void ChooseWindow(int dimensions) {
    flat_ = dimensions == 1;
    window_ = flat_ ? Window{{1}, {1}, {1}, {0}, {0}} : Window{};
    const int padding = OneOf({0, 1, 1, 2});  // None, up to half a window, or over a whole one.
    for (int axis = 0; axis < dimensions; ++axis) {
      window_.kernel.push_back(OneOf({1, 2, 3, 3, 3, dimensions == 3 ? 1 : 5, flat_ ? 9 : 3}));
      window_.strides.push_back(OneOf({1, 1, 1, 2, 2, 3}));
      window_.dilations.push_back(OneOf({1, 1, 1, 1, 2, 4}));
      const auto reach = static_cast<int>(Reach(window_.rank() - 1));
      const int most = padding == 2 ? reach + 1 : padding * (reach / 2);
      window_.pads_begin.push_back(Chance(2) ? most : Int(0, most));
      window_.pads_end.push_back(Chance(2) ? most : Int(0, most));
    }
  }

  int64_t Reach(int axis) const { return (window_.kernel[axis] - 1) * window_.dilations[axis] + 1; }
  int64_t WeightCount() const {
    return shape_.groups * shape_.inputs * shape_.outputs * Product(window_.kernel);
  }
  bool IsCheap(const Window& window) const {
    return WeightCount() * std::max(Product(window.output), Product(window.input) / 8) <=
           kMostMultiplyAdds;
  }

  // The window on an image whose sides are up to `largest` above the least that gives an output.
  Window WithImage(int largest) {
    Window window = window_;
    for (int axis = 0; axis < window.rank(); ++axis) {
      const int64_t stride = window.strides[axis];
      const int64_t spare = window.pads_begin[axis] + window.pads_end[axis] - Reach(axis);
      const int64_t least = shape_.transposed ? 2 + std::max<int64_t>(spare, -stride) / stride
                                              : std::max<int64_t>(1, -spare);
      const int64_t input = least + (flat_ && axis == 0 ? 0 : Int(0, largest - 1));
      window.input.push_back(input);
      window.output.push_back(shape_.transposed ? (input - 1) * stride - spare +
                                                      Int(0, static_cast<int>(stride) - 1)
                                                : (input + spare) / stride + 1);
    }
    return window;
  }

  void ChooseEpilogue(Layer& layer) {
    ConvSpec& spec = layer.spec;
    if (Chance(3)) {  // The sums themselves.
      spec.output.dtype = Chance(6) ? DType::kInt32 : DType::kFloat32;
      return;
    }
    constexpr DType kTypes[] = {DType::kUint8, DType::kFloat32, DType::kUndefined};
    const DType output = kTypes[Int(0, 1)];
    AddEpilogue(random_, output, kTypes[OneOf({0, 1, 2, 2})], layer);
    UsePowersOfTwo(spec);
    spec.activation = kActivations[Chance(2) ? Int(0, 1) : Int(0, std::size(kActivations) - 1)];
    spec.residual_last = Chance(3);
    const auto sometimes = [&](float low, float high) {
      return Chance(6) ? ToFloats(RandomTensor(random_, {spec.output_channels()}, low, high))
                       : std::vector<float>();
    };
    spec.post_scale = sometimes(-1, 1);
    spec.post_shift = sometimes(-1, 1);
    if (output != DType::kUint8) return;
    if (auto scales = sometimes(0.02, 0.04); !scales.empty())
      spec.output.quantization.scale = scales;
    spec.output.quantization.offset = sometimes(-9, 9);
  }

  std::mt19937 random_;
  LayerShape shape_;
  Window window_;
  bool flat_ = false;  // A 1-D layer has a height of 1.
  Tensor weights_;
  std::vector<int32_t> weight_zero_points_;
};

std::string Describe(const ConvSpec& spec) {
  const Window& window = spec.window;
  return absl::StrCat(spec.transposed ? "transposed " : "", ToString(spec.input.shape), " to ",
                      ToString(spec.output.shape), " in ", spec.groups, " groups, kernel ",
                      ToString(window.kernel), ", strides ", ToString(window.strides),
                      ", dilations ", ToString(window.dilations), ", pads ",
                      ToString(window.pads_begin), ToString(window.pads_end), ", zero point ",
                      spec.input.quantization.zero_point[0]);
}

// Runs families of layers, as they are or as float layers, and counts the kernels by name.
std::map<std::string, int> CheckLayers(bool prefer_onednn, bool in_float) {
  std::map<std::string, int> counts;
  const int first = Setting("OCTET_TEST_SEED", 0);
  const int families = CeilDiv(Setting("OCTET_TEST_LAYERS", 90), kImagesPerLayer);
  for (int seed = first; seed < first + families; ++seed) {
    RandomFamily family(seed);
    SharedWeights model({.threads = 1 + seed % 2, .prefer_onednn = prefer_onednn});
    for (int image = 0; image < kImagesPerLayer; ++image) {
      Layer layer = family.Next();
      const bool are_sums = layer.spec.bias.empty();
      if (in_float && are_sums) layer.spec.output.dtype = DType::kFloat32;
      SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", Describe(layer.spec)));
      Layer run = in_float ? InFloat32(layer) : layer;
      run.spec.bfloat16 = in_float && family.Chance(3);
      const Outcome outcome = model.Run(run, /*weights_at_run_time=*/in_float && family.Chance(5));
      EXPECT_THAT(outcome.kernel, Not(HasSubstr("ref")));
      EXPECT_TRUE(MatchesPlainLoop(layer, outcome.outputs)) << outcome.kernel;
      if (are_sums && !in_float) {
        const auto rounded = [](double sum) { return static_cast<float>(sum); };
        EXPECT_TRUE(std::ranges::equal(outcome.outputs, PlainOutputs(layer), {}, rounded, rounded))
            << outcome.kernel;
      }
      ++counts[outcome.kernel];
    }
  }
  for (const auto& [kernel, count] : counts) std::cout << count << " on " << kernel << "\n";
  return counts;
}

// The share of the layers that oneDNN ran.
double OneDnnShare(const std::map<std::string, int>& counts) {
  double all = 0;
  double onednn = 0;
  for (const auto& [kernel, count] : counts) {
    all += count;
    if (kernel.starts_with("onednn:")) onednn += count;
  }
  return onednn / all;
}

TEST(RandomLayers, AreExactInInt8ByDefault) { CheckLayers(false, false); }

TEST(RandomLayers, AreExactInInt8OnOneDnn) {
  EXPECT_GT(OneDnnShare(CheckLayers(true, false)), 0.3);
}

TEST(RandomLayers, AreRightInFloatByDefault) { CheckLayers(false, true); }

TEST(RandomLayers, AreRightInFloatOnOneDnn) {
  // oneDNN has only reference code for some transposed layers, and for most layers without AVX2.
  EXPECT_GT(OneDnnShare(CheckLayers(true, true)), DetectIsa() == Isa::kBaseline ? 0.1 : 0.75);
}

}  // namespace
}  // namespace octet::internal
