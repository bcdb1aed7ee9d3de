#include "toolkit/data/sources/image_dataset.h"

#include <algorithm>

#include "graph/base/files.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/inputs.h"

namespace octet::internal {
namespace {

constexpr int64_t kBoxColumns = std::tuple_size_v<LabelBox>;

struct Sample {
  Tensor input;
  std::vector<float> boxes;
};

Tensor JoinBoxes(const std::vector<Sample>& samples) {
  size_t longest = kBoxColumns;
  for (const Sample& sample : samples) longest = std::max(longest, sample.boxes.size());
  std::vector<float> values(samples.size() * longest, -1);
  for (size_t i = 0; i < samples.size(); ++i)
    std::ranges::copy(samples[i].boxes, &values[i * longest]);
  return MakeTensor({std::ssize(samples), static_cast<int64_t>(longest) / kBoxColumns, kBoxColumns},
                    values);
}

class ImageDataset final : public Dataset {
 public:
  ImageDataset(Port input, ImageLayout layout, ImageList list, Transforms transforms,
               int64_t batch_size)
      : input_(std::move(input)),
        layout_(layout),
        list_(std::move(list)),
        transforms_(std::move(transforms)),
        batch_size_(batch_size) {}

  int64_t batch_count() const override { return (sample_count() - 1) / batch_size_ + 1; }
  int64_t sample_count() const override { return std::ssize(list_.images); }

  absl::StatusOr<Batch> Read(int64_t index) const override {
    OCTET_REQUIRE(index >= 0 && index < batch_count(), "the data has no batch ", index);
    Batch batch{.first_sample = index * batch_size_};
    batch.samples = std::min(batch_size_, sample_count() - batch.first_sample);
    batch.padding = FixedBatchSize(input_) > 0 ? batch_size_ - batch.samples : 0;
    const auto entries = std::span(list_.images).subspan(batch.first_sample, batch.samples);
    batch.source = entries[0].path;
    std::vector<Sample> samples;
    for (const ImageEntry& entry : entries) {
      OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(entry.path));
      OCTET_ASSIGN_OR_RETURN(samples.emplace_back(),
                             WithContext(Prepare(file->bytes(), entry), entry.path));
      OCTET_REQUIRE(
          samples.back().input.shape() == samples[0].input.shape(), entry.path,
          ": differs in size from the others of its batch; give --resize HxW, or --batch 1");
    }
    OCTET_ASSIGN_OR_RETURN(batch.inputs.emplace_back(), JoinInputs(samples, batch.padding));
    batch.labels = list_.labels == LabelKind::kBoxes ? JoinBoxes(samples) : PlainLabels(entries);
    return batch;
  }

 private:
  absl::StatusOr<Sample> Prepare(std::string_view bytes, const ImageEntry& entry) const {
    Picture picture;
    OCTET_ASSIGN_OR_RETURN(picture.pixels, DecodeImage(bytes));
    // From here on, the picture's mapping takes shares of the sides to pixels.
    picture.scale_x = static_cast<double>(picture.width());
    picture.scale_y = static_cast<double>(picture.height());
    OCTET_RETURN_IF_ERROR(ApplyTransforms(transforms_, picture));
    const Tensor pixels = ToModelLayout(picture.pixels, layout_);
    OCTET_REQUIRE(Fits(input_, pixels.shape(), layout_.has_batch_axis ? 1 : 0),
                  "the preprocessing gives ", ToString(pixels.shape()), ", but input '",
                  input_.name, "' takes ", Describe(input_),
                  "; change or leave out --resize and --crop");
    Sample sample;
    OCTET_ASSIGN_OR_RETURN(sample.input, ConvertForInput(input_, pixels));
    for (const auto& [category, left, top, right, bottom, crowd] : entry.boxes) {
      LabelBox box = {category,
                      left * picture.scale_x + picture.shift_x,
                      top * picture.scale_y + picture.shift_y,
                      right * picture.scale_x + picture.shift_x,
                      bottom * picture.scale_y + picture.shift_y,
                      crowd};
      if (picture.scale_x < 0) std::swap(box[1], box[3]);
      if (picture.scale_y < 0) std::swap(box[2], box[4]);
      sample.boxes.insert(sample.boxes.end(), box.begin(), box.end());
    }
    return sample;
  }

  static absl::StatusOr<Tensor> JoinInputs(const std::vector<Sample>& samples, int64_t padding) {
    std::vector<Tensor> inputs(samples.size());
    std::ranges::transform(samples, inputs.begin(), &Sample::input);
    OCTET_ASSIGN_OR_RETURN(const Tensor joined, JoinRows(inputs));
    return PadRows(joined, joined.shape()[0] + padding);
  }

  Tensor PlainLabels(std::span<const ImageEntry> entries) const {
    if (list_.labels == LabelKind::kNone) return {};
    std::vector<double> labels(entries.size());
    std::ranges::transform(entries, labels.begin(), &ImageEntry::label);
    return Cast(MakeVector(labels),
                list_.labels == LabelKind::kClass ? DType::kInt64 : DType::kFloat32);
  }

  Port input_;
  ImageLayout layout_;
  ImageList list_;
  Transforms transforms_;
  int64_t batch_size_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Dataset>> MakeImageDataset(const Port& input, ImageList list,
                                                          Transforms transforms,
                                                          const BatchOptions& options) {
  OCTET_REQUIRE(!list.images.empty(), "there are no images");
  OCTET_ASSIGN_OR_RETURN(const ImageLayout layout, LayoutOf(input));
  OCTET_ASSIGN_OR_RETURN(
      const int64_t batch_size,
      ChooseBatchSize(layout.has_batch_axis ? FixedBatchSize(input) : 1, options));
  if (options.samples > 0 && options.samples < std::ssize(list.images))
    list.images.resize(options.samples);
  return std::make_unique<ImageDataset>(input, layout, std::move(list), std::move(transforms),
                                        batch_size);
}

}  // namespace octet::internal
