#include "graph/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/layer_support.h"
#include "kernels/portable/rows.h"

namespace octet::internal {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

// Bounds the memory for one head's scores.
constexpr int64_t kQueriesPerTask = 64;

// The past followed by the new keys or values, as [batch, heads, length, depth].
// It is also written to `present`, if that is defined.
Tensor WithPast(const Tensor& past, const Tensor& operand, const Heads& heads, Tensor present) {
  Tensor fresh = heads.merged ? CopyStrided(operand, heads.Split(), heads.Strides()) : operand;
  if (!past.defined()) {
    if (present.defined()) CastInto(fresh, present);
    return fresh;
  }
  Shape shape = heads.Split();
  shape[2] += past.shape()[2];
  Tensor all = present.defined() ? present : Tensor::Uninitialized(fresh.dtype(), shape);
  auto* target = all.data<std::byte>();
  for (int64_t head = 0; head < heads.batch * heads.heads; ++head) {
    for (const Tensor& part : {past, fresh}) {
      const size_t bytes = Product(part.shape(), 2) * SizeOf(part.dtype());
      target = std::copy_n(part.data<std::byte>() + head * bytes, bytes, target);
    }
  }
  return all;
}

// Turns a query's products with the keys into weights.
template <typename Real>
class Weigher {
 public:
  Weigher(const Operator& op, Inputs inputs, const AttentionShape& shape)
      : shape_(shape),
        key_counts_(ToInts(inputs[kAttentionKeyCounts])),
        scale_(op.Has("scale") ? shape.scale : 1 / std::sqrt(static_cast<Real>(shape.query.depth))),
        soft_cap_(op.Float("softcap")),
        left_(op.Int("left_window_size", -1)),
        right_(op.Int("is_causal") != 0 ? 0 : op.Int("right_window_size", -1)),
        recorded_stage_(op.Int("qk_matmul_output_mode")) {
    const Tensor& mask = inputs[kAttentionMask];
    mask_ = mask.defined() ? Cast(mask, DTypeOf<Real>()) : MakeScalar(Real{0});
    mask_strides_ = BroadcastStrides(mask_.shape(), DenseStrides(mask_.shape()), shape.Scores());
    mask_length_ =
        mask_.rank() == 0 || mask_.shape().back() == 1 ? INT64_MAX : mask_.shape().back();
    if (mask.dtype() != DType::kBool) return;
    for (Real& value : mask_.values<Real>()) value = value != 0 ? 0 : kHidden;
  }

  // Copies the stage that qk_matmul_output_mode names to `record`, unless that is null.
  void Weigh(int64_t sample, int64_t head, int64_t query, std::span<Real> row, Real* record) const {
    const auto reached = [&](int stage) {
      if (record != nullptr && stage == recorded_stage_) std::ranges::copy(row, record);
    };
    MapArray(row.data(), row.data(), std::ssize(row),
             [scale = scale_](Real score) { return score * scale; });
    reached(0);
    if (soft_cap_ > 0) Cap(row);
    reached(1);
    AddMask(sample, head, query, row);
    reached(2);
    if (std::ranges::all_of(row, [](Real score) { return score == kHidden; })) {
      std::ranges::fill(row, Real{0});
    } else {
      SoftmaxRow(row);
    }
    reached(3);
  }

 private:
  void Cap(std::span<Real> row) const {
    Real* x = row.data();
    const int64_t count = std::ssize(row);
    MapArray(x, x, count, [cap = soft_cap_](Real score) { return score / cap; });
    if constexpr (std::is_same_v<Real, double>) {
      for (Real& value : row) value = std::tanh(value);
    } else {
      ActivateFloats({Activation::kTanh}, x, x, count);
    }
    MapArray(x, x, count, [cap = soft_cap_](Real value) { return value * cap; });
  }

  void AddMask(int64_t sample, int64_t head, int64_t query, std::span<Real> row) const {
    int64_t count = std::ssize(row);
    int64_t position = shape_.past + query;
    if (!key_counts_.empty()) {
      count = std::clamp<int64_t>(key_counts_[sample], 0, count);
      position = count - shape_.query.length + query;
    }
    count = std::min(count, mask_length_);
    // The query sees the keys [first, last).
    const int64_t last = std::max<int64_t>(
        right_ >= 0 && right_ < count - position ? position + right_ + 1 : count, 0);
    const int64_t first = left_ >= 0 && left_ < position ? std::min(position - left_, last) : 0;
    const Real* mask = mask_.data<Real>() + sample * mask_strides_[0] + head * mask_strides_[1] +
                       query * mask_strides_[2];
    const int64_t step = mask_strides_[3];
    std::ranges::fill(row.first(first), kHidden);
    std::ranges::fill(row.subspan(last), kHidden);
#pragma omp simd
    for (int64_t key = first; key < last; ++key) row[key] += mask[key * step];
  }

  const AttentionShape& shape_;
  Shape key_counts_;
  Real scale_;
  Real soft_cap_;
  int64_t left_;  // How far a query sees to each side; negative for no limit.
  int64_t right_;
  int64_t recorded_stage_;
  Tensor mask_;
  Shape mask_strides_;
  int64_t mask_length_;
};

template <typename Real>
absl::Status Attention(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const AttentionShape shape, ParseAttention(op, inputs));
  const auto present = [&](size_t index) {
    return index < outputs.size() ? outputs[index] : Tensor();
  };
  const Tensor keys =
      WithPast(inputs[kAttentionPastKey], inputs[kAttentionKey], shape.key, present(1));
  const Tensor values =
      WithPast(inputs[kAttentionPastValue], inputs[kAttentionValue], shape.value, present(2));
  std::ranges::fill(outputs[0].values<Real>(), Real{0});
  const Weigher<Real> weigher(op, inputs, shape);
  const Heads& query = shape.query;
  const int64_t count = keys.shape()[2];
  const int64_t depth = shape.value.depth;
  const int64_t blocks = CeilDiv(query.length, kQueriesPerTask);
  const Shape from = query.Strides();
  const Shape to = shape.output.Strides();
  const int64_t block_size = std::min(query.length, kQueriesPerTask) * count;
  std::vector<Real> scratch(CurrentThreads() * block_size);
  const auto run = [&](int64_t task, Real* scores) {
    const int64_t plane = task / blocks;
    const int64_t sample = plane / query.heads;
    const int64_t head = plane % query.heads;
    const int64_t first = task % blocks * kQueriesPerTask;
    const int64_t rows = std::min(kQueriesPerTask, query.length - first);
    const int64_t first_key = plane / (query.heads / shape.key.heads) * count;
    std::fill_n(scores, rows * count, Real{0});
    AddProduct(
        {rows, count, query.depth},
        {inputs[0].data<Real>() + sample * from[0] + head * from[1] + first * from[2], from[2]},
        {keys.data<Real>() + first_key * query.depth, query.depth, true}, scores, count);
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t offset = (plane * query.length + first + i) * count;
      weigher.Weigh(sample, head, first + i, std::span(scores + i * count, count),
                    outputs.size() > 3 ? outputs[3].data<Real>() + offset : nullptr);
    }
    AddProduct({rows, depth, count}, {scores, count},
               {values.data<Real>() + first_key * depth, depth},
               outputs[0].data<Real>() + sample * to[0] + head * to[1] + first * to[2], to[2]);
  };
  ParallelFor(query.batch * query.heads * blocks, 20.0 * static_cast<double>(block_size),
              [&](int64_t begin, int64_t end, int thread) {
                for (int64_t task = begin; task < end; ++task)
                  run(task, scratch.data() + thread * block_size);
              });
  return absl::OkStatus();
}

template <typename Real>
absl::Status RotaryEmbedding(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Heads x, ParseHeads(inputs[0], op.Int("num_heads")));
  const int64_t given = op.Int("rotary_embedding_dim");
  const int64_t pairs = (given == 0 ? x.depth : given) / 2;
  const bool indexed = inputs[3].defined();
  const Shape table = indexed ? inputs[1].shape() : Shape{x.batch, x.length, pairs};
  const Tensor cosines = BroadcastCopy(inputs[1], table);
  const Tensor sines = BroadcastCopy(inputs[2], table);
  const Shape positions = indexed ? ToInts(BroadcastCopy(inputs[3], {x.batch, x.length})) : Shape{};
  for (int64_t position : positions) {
    OCTET_REQUIRE(position >= 0 && position < table[0], "position ", position,
                  " is outside the cache of ", table[0]);
  }
  const bool interleaved = op.Int("interleaved") != 0;
  const Shape strides = x.Strides();
  if (2 * pairs < x.depth) CastInto(inputs[0], outputs[0]);
  const auto* source = inputs[0].data<Real>();
  for (int64_t token = 0; token < x.batch * x.length; ++token) {
    const int64_t row = (indexed ? positions[token] : token) * pairs;
    const int64_t first = token / x.length * strides[0] + token % x.length * strides[2];
    for (int64_t head = 0; head < x.heads; ++head) {
      const Real* from = source + first + head * strides[1];
      Real* y = outputs[0].data<Real>() + first + head * strides[1];
      const Real* cosine = cosines.data<Real>() + row;
      const Real* sine = sines.data<Real>() + row;
      const auto turn = [&](int64_t step, int64_t distance) {
#pragma omp simd
        for (int64_t i = 0; i < pairs; ++i) {
          const Real real = from[i * step];
          const Real imaginary = from[i * step + distance];
          y[i * step] = cosine[i] * real - sine[i] * imaginary;
          y[i * step + distance] = sine[i] * real + cosine[i] * imaginary;
        }
      };
      interleaved ? turn(2, 1) : turn(1, pairs);
    }
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries AttentionKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Attention", InReal<Attention<float>, Attention<double>>},
      {"RotaryEmbedding", InReal<RotaryEmbedding<float>, RotaryEmbedding<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
