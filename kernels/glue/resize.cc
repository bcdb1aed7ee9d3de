// Resizing is separable: an input row is stretched once, for all the output rows that read it.
#include <algorithm>
#include <array>
#include <vector>

#include "kernels/glue/codec.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

using Source = ResizeSpec::Source;

bool IsSingle(const Source& source) {
  return source.weight == 0 || source.weight == 1 || source.first == source.second;
}
int64_t SingleIndex(const Source& source) {
  return source.weight == 1 ? source.second : source.first;
}

// What both methods share. Rows are numbered through all images.
class ResizeKernel : public GlueKernel {
 public:
  size_t scratch_bytes() const final { return scratch_.bytes(); }

 protected:
  ResizeKernel(const ResizeSpec& spec, const RowOps& ops, const char* variant, Codec::Use rounding,
               int threads)
      : GlueKernel(ops, variant),
        rows_(spec.rows),
        channels_(spec.input.shape[1]),
        input_row_{spec.input.shape[3], channels_},
        output_row_{spec.output.shape[3], channels_},
        input_(spec.input.quantization, Codec::kRead, ops),
        output_(spec.output.quantization, rounding, ops),
        scratch_(threads),
        decoded_(scratch_.Add<float>(input_row_.rows * channels_)),
        images_(spec.input.shape[0]),
        input_height_(spec.input.shape[2]),
        input_stride_(spec.input.PixelStride()),
        output_stride_(spec.output.PixelStride()) {}

  void ForEachRow(double nanoseconds_per_element,
                  absl::FunctionRef<void(int64_t, int64_t, int)> body) const {
    ParallelFor(images_ * std::ssize(rows_),
                nanoseconds_per_element * static_cast<double>(output_row_.rows * channels_), body);
  }
  const Source& SourceOf(int64_t output_row) const { return rows_[output_row % std::ssize(rows_)]; }
  int64_t FirstInputRow(int64_t output_row) const {
    return output_row / std::ssize(rows_) * input_height_;
  }
  Block<const void> InputRow(const KernelArgs& args, int64_t row) const {
    return {input_.At(args.inputs[0], row * input_row_.rows * input_stride_), input_stride_};
  }
  Block<void> OutputRow(const KernelArgs& args, int64_t row) const {
    return {output_.At(args.outputs[0], row * output_row_.rows * output_stride_), output_stride_};
  }
  Block<const float> ReadRow(const KernelArgs& args, int thread, int64_t row) const {
    return input_.Read(InputRow(args, row), input_row_,
                       scratch_.Get<float>(args, thread, decoded_));
  }

  std::vector<Source> rows_;
  int64_t channels_;
  Extent input_row_;
  Extent output_row_;
  Codec input_;
  Codec output_;
  ScratchLayout scratch_;

 private:
  ScratchLayout::Buffer decoded_;
  int64_t images_;
  int64_t input_height_;
  int64_t input_stride_;
  int64_t output_stride_;
};

class NearestResize : public ResizeKernel {
 public:
  NearestResize(const ResizeSpec& spec, const RowOps& ops, int threads)
      : ResizeKernel(spec, ops, "resize_nearest", Codec::kWriteExactly, threads),
        converts_(!SameEncoding(spec.input, spec.output)),
        converted_(scratch_.Add<float>(input_row_.rows * channels_)) {
    const int64_t stride = converts_ ? channels_ : spec.input.PixelStride();
    for (const Source& column : spec.columns)
      offsets_.push_back(SingleIndex(column) * stride * output_.element_size());
  }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t size = output_.element_size();
    ForEachRow(0.04 * static_cast<double>(size), [&](int64_t begin, int64_t end, int thread) {
      int64_t previous = -1;
      for (int64_t row = begin; row < end; ++row) {
        const int64_t source = FirstInputRow(row) + SingleIndex(SourceOf(row));
        const Block<void> to = OutputRow(args, row);
        if (source == previous) {
          ops_.move(size, OutputRow(args, row - 1), to, output_row_);
        } else {
          ops_.gather(static_cast<const uint8_t*>(Encoded(args, thread, source)), offsets_.data(),
                      {static_cast<uint8_t*>(to.data), to.row_stride * size},
                      {output_row_.rows, channels_ * size});
        }
        previous = source;
      }
    });
    return absl::OkStatus();
  }

 private:
  // An input row in the output's encoding.
  const void* Encoded(const KernelArgs& args, int thread, int64_t row) const {
    if (!converts_) return InputRow(args, row).data;
    void* const converted = scratch_.Get<void>(args, thread, converted_);
    output_.Write(ReadRow(args, thread, row), {converted, channels_}, input_row_);
    return converted;
  }

  bool converts_;
  ScratchLayout::Buffer converted_;
  std::vector<int64_t> offsets_;  // In bytes, within an encoded row.
};

class BilinearResize : public ResizeKernel {
 public:
  BilinearResize(const ResizeSpec& spec, const RowOps& ops, int threads)
      : ResizeKernel(spec, ops, "resize_bilinear", Codec::kWrite, threads),
        columns_(spec.columns),
        line_(RoundUp(output_row_.rows * channels_, kPanelWidth)),
        piece_pixels_(std::min(CeilDiv(kPieceElements, channels_), output_row_.rows)),
        stretched_(scratch_.Add<float>(2 * line_)),
        piece_(scratch_.Add<float>(piece_pixels_ * channels_)) {}

  absl::Status Run(const KernelArgs& args) const override {
    ForEachRow(0.2, [&](int64_t begin, int64_t end, int thread) {
      const Block<float> stretched{scratch_.Get<float>(args, thread, stretched_), line_};
      std::array<int64_t, 2> held = {-1, -1};
      // The line of `stretched` that holds input row `wanted`, without dropping `kept`.
      const auto hold = [&](int64_t wanted, int64_t kept) {
        if (held[0] == wanted || held[1] == wanted) return held[0] == wanted ? 0 : 1;
        const int slot = held[0] == kept ? 1 : 0;
        held[slot] = wanted;
        ops_.interpolate(ReadRow(args, thread, wanted), columns_.data(),
                         {stretched[slot], channels_}, output_row_);
        return slot;
      };
      for (int64_t row = begin; row < end; ++row) {
        const Source& source = SourceOf(row);
        const int64_t first = FirstInputRow(row) + source.first;
        const int64_t second = FirstInputRow(row) + source.second;
        Blend(stretched, {hold(first, second), hold(second, first), source.weight},
              OutputRow(args, row), scratch_.Get<float>(args, thread, piece_));
      }
    });
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kPieceElements = 1024;

  void Blend(const Block<float>& stretched, const Source& source, const Block<void>& to,
             float* piece) const {
    if (!output_.quantized() && to.row_stride == channels_)
      return ops_.interpolate(stretched, &source, to.As<float>(),
                              {1, output_row_.rows * channels_});
    for (int64_t x = 0; x < output_row_.rows; x += piece_pixels_) {
      const int64_t pixels = std::min(piece_pixels_, output_row_.rows - x);
      ops_.interpolate({stretched.data + x * channels_, line_}, &source, {piece},
                       {1, pixels * channels_});
      output_.Write({piece, channels_}, {output_.At(to.data, x * to.row_stride), to.row_stride},
                    {pixels, channels_});
    }
  }

  std::vector<Source> columns_;
  int64_t line_;
  int64_t piece_pixels_;
  ScratchLayout::Buffer stretched_;
  ScratchLayout::Buffer piece_;
};

}  // namespace

std::unique_ptr<Kernel> MakeResize(const ResizeSpec& spec, const RowOps& ops, int threads) {
  if (std::ranges::all_of(spec.rows, IsSingle) && std::ranges::all_of(spec.columns, IsSingle))
    return std::make_unique<NearestResize>(spec, ops, threads);
  return std::make_unique<BilinearResize>(spec, ops, threads);
}

}  // namespace octet::internal
