#include <algorithm>

#include "kernels/glue/glue.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

// Rows narrower than this are transposed, so that vectors run across them.
constexpr int64_t kNarrow = 24;
constexpr int64_t kMaxBlockRows = 128;
constexpr int64_t kBlockElements = kNarrow * kMaxBlockRows;

class SoftmaxKernel : public GlueKernel {
 public:
  SoftmaxKernel(const SoftmaxSpec& spec, const RowOps& ops)
      : GlueKernel(ops, "softmax"), spec_(spec) {}

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t width = spec_.width;
    const Block<const float> from{static_cast<const float*>(args.inputs[0]), width};
    const Block<float> to{static_cast<float*>(args.outputs[0]), width};
    const int64_t block_rows = std::min(CeilDiv(kBlockElements, width), kMaxBlockRows);
    const double cost = 0.5 * static_cast<double>(width);
    ParallelFor(spec_.rows, cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; row += block_rows) {
        const Extent extent{std::min(block_rows, end - row), width};
        if (width < kNarrow) {
          RunNarrow({from[row], width}, {to[row], width}, extent);
        } else {
          RunWide({from[row], width}, {to[row], width}, extent);
        }
      }
    });
    return absl::OkStatus();
  }

 private:
  void RunNarrow(const Block<const float>& from, const Block<float>& to, Extent extent) const {
    alignas(64) float buffer[kBlockElements];
    const Block<float> columns{buffer, kMaxBlockRows};
    ops_.move(sizeof(float), from, columns.Transposed(), extent);
    ops_.softmax_columns(columns, {extent.width, extent.rows});
    ops_.move(sizeof(float), columns.Transposed(), to, extent);
  }

  void RunWide(const Block<const float>& from, const Block<float>& to, Extent extent) const {
    float factors[kMaxBlockRows];
    ops_.exponentiate(from, to, factors, extent);
    for (int64_t row = 0; row < extent.rows; ++row) factors[row] = 1 / factors[row];
    ops_.combine(ElementwiseSpec::kMul, to, {factors, 1, 0}, to, extent);
  }

  SoftmaxSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeSoftmax(const SoftmaxSpec& spec, const RowOps& ops) {
  return std::make_unique<SoftmaxKernel>(spec, ops);
}

}  // namespace octet::internal
