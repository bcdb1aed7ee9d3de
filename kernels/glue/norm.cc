#include "kernels/glue/codec.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

class NormKernel : public GlueKernel {
 public:
  NormKernel(const NormSpec& spec, const RowOps& ops, int threads)
      : GlueKernel(ops, spec.subtract_mean ? "layer_norm" : "rms_norm"),
        spec_(spec),
        quantized_(spec.quantized_output, Codec::kWrite, ops),
        scratch_(threads),
        row_(scratch_.Add<float>(spec.float_output ? 0 : spec.width)) {}

  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t width = spec_.width;
    const Block<const float> from{static_cast<const float*>(args.inputs[0]), width};
    const double cost = 20 + 0.2 * static_cast<double>(width);
    ParallelFor(spec_.rows, cost, [&](int64_t begin, int64_t end, int thread) {
      const Block<float> to = spec_.float_output
                                  ? Block<float>{static_cast<float*>(args.outputs[0]), width}
                                  : Block<float>{scratch_.Get<float>(args, thread, row_), 0};
      for (int64_t row = begin; row < end; ++row) {
        ops_.normalize(spec_, from[row], to[row]);
        if (quantized_.quantized())
          quantized_.Write({to[row]}, {quantized_.At(args.outputs[1], row * width)}, {1, width});
      }
    });
    return absl::OkStatus();
  }

 private:
  NormSpec spec_;
  Codec quantized_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer row_;
};

}  // namespace

std::unique_ptr<Kernel> MakeNorm(const NormSpec& spec, const RowOps& ops, int threads) {
  return std::make_unique<NormKernel>(spec, ops, threads);
}

}  // namespace octet::internal
