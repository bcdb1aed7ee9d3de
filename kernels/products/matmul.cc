#include "kernels/glue/glue.h"
#include "kernels/parallel.h"
#include "kernels/products/block_product.h"
#include "kernels/products/products.h"

namespace octet::internal {
namespace {

class MatMulKernel : public GlueKernel {
 public:
  MatMulKernel(const MatMulSpec& spec, const RowOps& ops, int threads)
      : GlueKernel(ops, "matmul"),
        spec_(spec),
        row_axis_(spec.output.rank() - 2),
        // A single column would fill one lane of each vector, so the product is transposed.
        transposed_(spec.output.shape.back() == 1 && spec.output.shape[row_axis_] > 1),
        whole_(transposed_ ? Extent{1, spec.output.shape[row_axis_]}
                           : Extent{spec.output.shape[row_axis_], spec.output.shape.back()}),
        product_(ops, whole_, spec.a.shape.back(), threads) {}

  size_t scratch_bytes() const override { return product_.scratch_bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t blocks = product_.block_count();
    ParallelFor(Product(spec_.output.shape, 0, row_axis_) * blocks,
                product_.nanoseconds_per_block(), [&](int64_t begin, int64_t end, int thread) {
                  for (int64_t i = begin; i < end; ++i)
                    RunBlock(args, thread, i / blocks, product_.PlaceOf(i % blocks));
                });
    return absl::OkStatus();
  }

 private:
  // An input's matrix for one of the output's.
  Block<const float> Matrix(const void* data, const Format& format, int64_t matrix) const {
    const auto stride = [&](int axis, int64_t if_single) {
      return format.shape[axis] == 1 ? if_single : format.strides[axis];
    };
    int64_t offset = 0;
    for (int axis = row_axis_ - 1; axis >= 0; --axis) {
      offset += matrix % spec_.output.shape[axis] * stride(axis, 0);
      matrix /= spec_.output.shape[axis];
    }
    return {static_cast<const float*>(data) + offset, stride(row_axis_, 1),
            stride(row_axis_ + 1, 1)};
  }

  void RunBlock(const KernelArgs& args, int thread, int64_t matrix,
                const BlockProduct::Place& place) const {
    const Block<const float> a = Matrix(args.inputs[0], spec_.a, matrix);
    const Block<const float> b = Matrix(args.inputs[1], spec_.b, matrix);
    const Block<const float> right = transposed_ ? a.Transposed() : b;
    const auto copy_right = [&](int64_t first, int64_t count, const Block<float>& to) {
      ops_.move(sizeof(float),
                {right[first] + place.column * right.column_stride, right.row_stride,
                 right.column_stride},
                to, {count, place.extent.width});
    };
    float* const output = static_cast<float*>(args.outputs[0]) +
                          (matrix * whole_.rows + place.row) * whole_.width + place.column;
    const Block<const float> sums = product_.Compute(
        args, thread, place, transposed_ ? b.Transposed() : a, copy_right, {output, whole_.width});
    if (sums.data != output) ops_.move(sizeof(float), sums, {output, whole_.width}, place.extent);
  }

  MatMulSpec spec_;
  int row_axis_;
  bool transposed_;
  Extent whole_;
  BlockProduct product_;
};

}  // namespace

std::unique_ptr<Kernel> MakeMatMul(const MatMulSpec& spec, const RowOps& ops, int threads) {
  return std::make_unique<MatMulKernel>(spec, ops, threads);
}

}  // namespace octet::internal
