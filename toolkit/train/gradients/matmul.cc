// Matrix products.
#include "graph/ops/matmul.h"

#include "graph/ops/operands.h"
#include "toolkit/train/gradients/backward.h"

namespace octet::internal {
namespace {

using Value = Emitter::Value;

Value Flipped(Emitter& e, const Value& matrices, bool flip = true) {
  Shape order = AllAxes(e.Type(matrices).rank());
  if (flip && order.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
  return e.Transpose(matrices, order);
}

Shape Matrices(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

void MatMul(Emitter& e, Backward& b) {
  MatMulShape size = *ParseMatMul(b.shape(0), b.shape(1));
  if (Product(size.b_batch) == 1) {
    // One tall product sums over the batch by itself.
    size = {.rows = size.rows * Product(size.batch), .depth = size.depth, .columns = size.columns};
  }
  const Shape left_shape = Matrices(size.a_batch, size.rows, size.depth);
  const Shape right_shape = Matrices(size.b_batch, size.depth, size.columns);
  const Value dy = e.Reshape(b.dy(), Matrices(size.batch, size.rows, size.columns));
  if (b.Wants(1)) {
    const Value products = e.Emit("MatMul", {Flipped(e, e.Reshape(b.x(0), left_shape)), dy});
    b.dx[1] = e.Reshape(e.SumTo(products, right_shape), b.shape(1));
  }
  if (b.Wants(0)) {
    const Value products = e.Emit("MatMul", {dy, Flipped(e, e.Reshape(b.x(1), right_shape))});
    b.dx[0] = e.Reshape(e.SumTo(products, left_shape), b.shape(0));
  }
}

void Gemm(Emitter& e, Backward& b) {
  const bool flip_left = b.op().Int("transA") != 0;
  const bool flip_right = b.op().Int("transB") != 0;
  if (b.Wants(2)) b.dx[2] = e.Scaled(e.SumTo(b.dy(), b.shape(2)), b.op().Float("beta", 1));
  const Value dy = e.Scaled(b.dy(), b.op().Float("alpha", 1));
  if (b.Wants(1)) {
    b.dx[1] = flip_right ? e.Emit("MatMul", {Flipped(e, dy), Flipped(e, b.x(0), flip_left)})
                         : e.Emit("MatMul", {Flipped(e, b.x(0), !flip_left), dy});
  }
  if (b.Wants(0))
    b.dx[0] = Flipped(e, e.Emit("MatMul", {dy, Flipped(e, b.x(1), !flip_right)}), flip_left);
}

}  // namespace

GradientRules MatMulGradients() {
  static constexpr GradientRule kTable[] = {{"Gemm", Gemm}, {"MatMul", MatMul}};
  return kTable;
}

}  // namespace octet::internal
