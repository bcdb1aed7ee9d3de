#include "kernels/glue/codec.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"
#include "kernels/resizable.h"

namespace octet::internal {
namespace {

class NormKernel : public GlueKernel, public Resizable {
 public:
  NormKernel(const NormSpec& spec, const RowOps& ops, int threads)
      : GlueKernel(ops, spec.subtract_mean ? "layer_norm" : "rms_norm"),
        columns_(std::make_shared<Columns>(
            Columns{spec, Codec(spec.quantized_output, Codec::kWrite, ops)})),
        rows_(spec.rows),
        scratch_(threads),
        row_(scratch_.Add<float>(spec.float_output ? 0 : spec.width)) {}

  std::unique_ptr<Kernel> WithRows(int64_t rows) const override {
    auto copy = std::make_unique<NormKernel>(*this);
    copy->rows_ = rows;
    return copy;
  }

  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const NormSpec& spec = columns_->spec;
    const Codec& codec = columns_->quantized;
    const int64_t width = spec.width;
    const Block<const float> from{static_cast<const float*>(args.inputs[0]), width};
    const double cost = 20 + 0.2 * static_cast<double>(width);
    ParallelFor(rows_, cost, [&](int64_t begin, int64_t end, int thread) {
      const Block<float> to = spec.float_output
                                  ? Block<float>{static_cast<float*>(args.outputs[0]), width}
                                  : Block<float>{scratch_.Get<float>(args, thread, row_), 0};
      for (int64_t row = begin; row < end; ++row) {
        ops_.normalize(spec, from[row], to[row]);
        if (codec.quantized())
          codec.Write({to[row]}, {codec.At(args.outputs[1], row * width)}, {1, width});
      }
    });
    return absl::OkStatus();
  }

 private:
  struct Columns {
    NormSpec spec;
    Codec quantized;
  };

  std::shared_ptr<const Columns> columns_;
  int64_t rows_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer row_;
};

}  // namespace

std::unique_ptr<Kernel> MakeNorm(const NormSpec& spec, const RowOps& ops, int threads) {
  return std::make_unique<NormKernel>(spec, ops, threads);
}

}  // namespace octet::internal
