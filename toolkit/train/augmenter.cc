#include "toolkit/train/augmenter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "quant/team/shares.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastSide = 8;
constexpr double kMostZoom = 1.33;
constexpr double kMostShift = 0.15;  // Of the side.
constexpr double kMostColourChange = 0.3;

// The standard distributions would differ between libraries.
class Chance {
 public:
  explicit Chance(std::initializer_list<uint64_t> seeds) {
    std::seed_seq sequence(seeds);
    random_.seed(sequence);
  }
  // From -1 to 1.
  double Draw() { return std::ldexp(static_cast<double>(random_() >> 11), -52) - 1; }

 private:
  std::mt19937_64 random_;
};

struct Image {
  float* values;
  int64_t channels, height, width;
  int64_t channel_step, pixel_step;

  float& at(int64_t channel, int64_t pixel) const {
    return values[channel * channel_step + pixel * pixel_step];
  }
};

// A place between two pixels of a line.
struct Between {
  int64_t first;
  int64_t second;
  float weight;  // Of the second.
};

// Where each pixel of a line comes from. Beyond its ends, the line is mirrored.
std::vector<Between> Sources(int64_t length, double step, double shift) {
  const auto last = static_cast<double>(length - 1);
  std::vector<Between> sources;
  for (int64_t i = 0; i < length; ++i) {
    const double place = last / 2 + (static_cast<double>(i) - last / 2) * step + shift * last;
    const double inside = last > 0 ? std::abs(std::remainder(place, 2 * last)) : 0;
    const auto first = static_cast<int64_t>(inside);
    sources.push_back({first, std::min(first + 1, length - 1),
                       static_cast<float>(inside - static_cast<double>(first))});
  }
  return sources;
}

void Move(const Image& from, const Augmentation& changes, Chance& chance, const Image& to) {
  const double amount = changes.crop ? 1 : 0;
  const double step = std::pow(kMostZoom, amount * chance.Draw());
  const double mirror = chance.Draw() < 0 && changes.flip ? -1 : 1;
  const std::vector<Between> rows = Sources(from.height, step, amount * kMostShift * chance.Draw());
  const std::vector<Between> columns =
      Sources(from.width, mirror * step, amount * kMostShift * chance.Draw());
  for (int64_t c = 0; c < from.channels; ++c) {
    for (int64_t pixel = 0; const Between& y : rows) {
      for (const Between& x : columns) {
        const auto along = [&](int64_t row) {
          const float left = from.at(c, row * from.width + x.first);
          return left + x.weight * (from.at(c, row * from.width + x.second) - left);
        };
        const float upper = along(y.first);
        to.at(c, pixel++) = upper + y.weight * (along(y.second) - upper);
      }
    }
  }
}

// Brightness, contrast, saturation and tint, within the range that the image has.
void Recolour(const Image& image, Chance& chance) {
  const int64_t pixels = image.height * image.width;
  const std::span<const float> all(image.values, pixels * image.channels);
  const auto [least, most] = std::ranges::minmax(all);
  const auto mean = static_cast<float>(std::accumulate(all.begin(), all.end(), 0.0) /
                                       static_cast<double>(all.size()));
  const auto draw = [&] { return static_cast<float>(kMostColourChange * chance.Draw()); };
  const float contrast = 1 + draw();
  const float saturation = 1 + draw();
  std::vector<float> centres(image.channels, mean + draw() * (most - least) / 3);
  for (float& centre : centres) centre += draw() * (most - least) / 10;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    float grey = 0;
    for (int64_t c = 0; c < image.channels; ++c)
      grey += image.at(c, pixel) / static_cast<float>(image.channels);
    for (int64_t c = 0; c < image.channels; ++c) {
      float& value = image.at(c, pixel);
      value = std::clamp(centres[c] + contrast * (grey + saturation * (value - grey) - mean), least,
                         most);
    }
  }
}

class ExtendedDataset final : public Dataset {
 public:
  ExtendedDataset(const Augmenter& augmenter, std::unique_ptr<Dataset> data, int64_t calls)
      : augmenter_(augmenter), data_(std::move(data)), calls_(calls) {}

  int64_t batch_count() const override { return calls_; }
  int64_t sample_count() const override {
    return data_->sample_count() * calls_ / data_->batch_count();
  }

  absl::StatusOr<Batch> Read(int64_t index) const override {
    const int64_t copy = index / data_->batch_count();
    OCTET_ASSIGN_OR_RETURN(Batch call, data_->Read(index % data_->batch_count()));
    return copy == 0 ? call : augmenter_.Apply(std::move(call), -copy, index);
  }

 private:
  const Augmenter& augmenter_;
  std::unique_ptr<Dataset> data_;
  int64_t calls_;
};

}  // namespace

absl::StatusOr<Augmenter> Augmenter::Create(const std::optional<Augmentation>& asked,
                                            std::span<const Port> inputs, const Batch& example,
                                            Loss loss, bool from_image_files, uint64_t seed) {
  Augmenter augmenter;
  augmenter.seed_ = seed;
  std::optional<ImageLayout> layout;
  if (inputs.size() == 1 && (from_image_files || example.inputs[0].rank() == 4 || asked)) {
    const absl::StatusOr<ImageLayout> found = LayoutOf(
        from_image_files ? inputs[0] : Port{"", inputs[0].dtype, example.inputs[0].shape()});
    if (found.ok() && (from_image_files || std::min(found->height, found->width) >= kLeastSide))
      layout = *found;
  }
  const bool is_safe =
      loss == Loss::kDistill && layout && (from_image_files || layout->channels == 3);
  augmenter.changes_ = asked.value_or(Augmentation{is_safe, is_safe, is_safe});
  if (!augmenter.is_on()) return augmenter;
  OCTET_REQUIRE(layout, "augmentation is for a model with one input, an image of at least ",
                kLeastSide, " pixels a side; leave out --augment");
  const bool moves = augmenter.changes_.crop || augmenter.changes_.flip;
  OCTET_REQUIRE(!moves || loss == Loss::kDistill ||
                    (loss == Loss::kCrossEntropy && example.labels.rank() <= 2),
                "labels ", Describe(example.labels),
                " would not follow a crop or a flip; use --augment colour, or the loss 'distill'");
  augmenter.layout_ = *layout;
  return augmenter;
}

Batch Augmenter::Apply(Batch call, int64_t epoch, int64_t index) const {
  if (!is_on() || call.inputs[0].size() == 0) return call;
  Tensor before = Cast(call.inputs[0], DType::kFloat32);
  Tensor after = Tensor::Uninitialized(DType::kFloat32, before.shape());
  const auto sides = before.shape().end() - (layout_.channels_last ? 3 : 2);
  const int64_t channels = layout_.has_channel_axis ? sides[layout_.channels_last ? 2 : -1] : 1;
  const int64_t pixels = sides[0] * sides[1];
  const auto image = [&](Tensor& tensor, int64_t first) {
    return Image{tensor.data<float>() + first,
                 channels,
                 sides[0],
                 sides[1],
                 layout_.channels_last ? 1 : pixels,
                 layout_.channels_last ? channels : 1};
  };
  Chance chance({seed_, seed_ >> 32, static_cast<uint64_t>(epoch), static_cast<uint64_t>(index)});
  for (int64_t first = 0; first < before.size(); first += channels * pixels) {
    Move(image(before, first), changes_, chance, image(after, first));
    if (changes_.colour) Recolour(image(after, first), chance);
  }
  const DType dtype = call.inputs[0].dtype();
  if (!IsFloat(dtype))
    std::ranges::transform(after.values<float>(), after.data<float>(),
                           [](float value) { return std::round(value); });
  call.inputs[0] = Cast(after, dtype);
  return call;
}

std::unique_ptr<Dataset> Augmenter::Extend(std::unique_ptr<Dataset> data, int64_t samples) const {
  constexpr int64_t kMostCopies = 4;
  const int64_t calls = std::min(data->batch_count() * samples / data->sample_count(),
                                 kMostCopies * data->batch_count());
  if (!is_on() || calls <= data->batch_count()) return data;
  return ReadByOwners(std::make_unique<ExtendedDataset>(*this, std::move(data), calls));
}

}  // namespace octet::internal
