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

namespace octet::internal {
namespace {

constexpr float kHidden = -std::numeric_limits<float>::infinity();

// Exporters hide a key by adding -10000 or less. A soft cap must not bring such a key back.
constexpr float kHiddenBelow = -5000;

// Bounds the memory for one head's scores.
constexpr int64_t kQueriesPerTask = 64;

// The past followed by the new keys or values, as [batch, heads, length, depth].
Tensor WithPast(const Tensor& past, const Tensor& operand, const Heads& heads) {
  Tensor fresh = heads.merged ? CopyStrided(operand, heads.Split(), heads.Strides()) : operand;
  if (!past.defined()) return fresh;
  Shape shape = heads.Split();
  shape[2] += past.shape()[2];
  Tensor all = Tensor::Uninitialized(DType::kFloat32, shape);
  auto* target = all.data<float>();
  for (int64_t head = 0; head < heads.batch * heads.heads; ++head) {
    for (const Tensor& part : {past, fresh}) {
      const int64_t size = Product(part.shape(), 2);
      target = std::copy_n(part.data<float>() + head * size, size, target);
    }
  }
  return all;
}

// Turns a query's products with the keys into weights.
class Weigher {
 public:
  Weigher(const Operator& op, Inputs inputs, const AttentionShape& shape)
      : shape_(shape),
        key_counts_(ToInts(inputs[kAttentionKeyCounts])),
        soft_cap_(op.Float("softcap")),
        left_(op.Int("left_window_size", -1)),
        right_(op.Int("is_causal") != 0 ? 0 : op.Int("right_window_size", -1)),
        recorded_stage_(op.Int("qk_matmul_output_mode")) {
    const Tensor& mask = inputs[kAttentionMask];
    mask_ = mask.defined() ? Cast(mask, DType::kFloat32) : MakeScalar(0.0F);
    mask_strides_ = BroadcastStrides(mask_.shape(), DenseStrides(mask_.shape()), shape.Scores());
    mask_length_ =
        mask_.rank() == 0 || mask_.shape().back() == 1 ? INT64_MAX : mask_.shape().back();
    if (mask.dtype() != DType::kBool) return;
    for (float& value : mask_.values<float>()) value = value != 0 ? 0 : kHidden;
  }

  // Copies the stage that qk_matmul_output_mode names to `record`, unless that is null.
  void Weigh(int64_t sample, int64_t head, int64_t query, std::span<float> row,
             float* record) const {
    const auto reached = [&](int stage) {
      if (record != nullptr && stage == recorded_stage_) std::ranges::copy(row, record);
    };
    for (float& score : row) score *= shape_.scale;
    reached(0);
    AddMask(sample, head, query, row);
    reached(1);
    for (float& score : soft_cap_ > 0 ? row : row.first(0)) {
      if (score > kHiddenBelow) score = soft_cap_ * std::tanh(score / soft_cap_);
    }
    reached(2);
    if (std::ranges::all_of(row, [](float score) { return score == kHidden; })) {
      std::ranges::fill(row, 0.0F);
    } else {
      SoftmaxRow(row);
    }
    reached(3);
  }

 private:
  void AddMask(int64_t sample, int64_t head, int64_t query, std::span<float> row) const {
    int64_t count = std::ssize(row);
    int64_t position = shape_.past + query;
    if (!key_counts_.empty()) {
      count = std::clamp<int64_t>(key_counts_[sample], 0, count);
      position = count - shape_.query.length + query;
    }
    count = std::min(count, mask_length_);
    const int64_t first =
        sample * mask_strides_[0] + head * mask_strides_[1] + query * mask_strides_[2];
    for (int64_t key = 0; key < std::ssize(row); ++key) {
      const bool seen = key < count && (left_ < 0 || position - key <= left_) &&
                        (right_ < 0 || key - position <= right_);
      row[key] = seen ? row[key] + mask_.data<float>()[first + key * mask_strides_[3]] : kHidden;
    }
  }

  const AttentionShape& shape_;
  Shape key_counts_;
  float soft_cap_;
  int64_t left_;  // How far a query sees to each side; negative for no limit.
  int64_t right_;
  int64_t recorded_stage_;
  Tensor mask_;
  Shape mask_strides_;
  int64_t mask_length_;
};

absl::Status Attention(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const AttentionShape shape, ParseAttention(op, inputs));
  const Tensor keys = WithPast(inputs[kAttentionPastKey], inputs[kAttentionKey], shape.key);
  const Tensor values = WithPast(inputs[kAttentionPastValue], inputs[kAttentionValue], shape.value);
  if (outputs.size() > 1) CastInto(keys, outputs[1]);
  if (outputs.size() > 2) CastInto(values, outputs[2]);
  std::ranges::fill(outputs[0].values<float>(), 0.0F);
  const Weigher weigher(op, inputs, shape);
  const Heads& query = shape.query;
  const int64_t count = keys.shape()[2];
  const int64_t depth = shape.value.depth;
  const int64_t blocks = CeilDiv(query.length, kQueriesPerTask);
  const Shape from = query.Strides();
  const Shape to = shape.output.Strides();
  const int64_t block_size = std::min(query.length, kQueriesPerTask) * count;
  std::vector<float> scratch(CurrentThreads() * block_size);
  const auto run = [&](int64_t task, float* scores) {
    const int64_t plane = task / blocks;
    const int64_t sample = plane / query.heads;
    const int64_t head = plane % query.heads;
    const int64_t first = task % blocks * kQueriesPerTask;
    const int64_t rows = std::min(kQueriesPerTask, query.length - first);
    const int64_t first_key = plane / (query.heads / shape.key.heads) * count;
    std::fill_n(scores, rows * count, 0.0F);
    AddProduct(
        {rows, count, query.depth},
        {inputs[0].data<float>() + sample * from[0] + head * from[1] + first * from[2], from[2]},
        {keys.data<float>() + first_key * query.depth, query.depth, true}, scores, count);
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t offset = (plane * query.length + first + i) * count;
      weigher.Weigh(sample, head, first + i, std::span(scores + i * count, count),
                    outputs.size() > 3 ? outputs[3].data<float>() + offset : nullptr);
    }
    AddProduct({rows, depth, count}, {scores, count},
               {values.data<float>() + first_key * depth, depth},
               outputs[0].data<float>() + sample * to[0] + head * to[1] + first * to[2], to[2]);
  };
  ParallelFor(query.batch * query.heads * blocks, 20.0 * static_cast<double>(block_size),
              [&](int64_t begin, int64_t end, int thread) {
                for (int64_t task = begin; task < end; ++task)
                  run(task, scratch.data() + thread * block_size);
              });
  return absl::OkStatus();
}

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
  CastInto(inputs[0], outputs[0]);
  for (int64_t token = 0; token < x.batch * x.length; ++token) {
    const int64_t row = (indexed ? positions[token] : token) * pairs;
    for (int64_t head = 0; head < x.heads; ++head) {
      float* y = outputs[0].data<float>() + token / x.length * strides[0] + head * strides[1] +
                 token % x.length * strides[2];
      for (int64_t i = 0; i < pairs; ++i) {
        float& real = y[interleaved ? 2 * i : i];
        float& imaginary = y[interleaved ? 2 * i + 1 : pairs + i];
        const float cosine = cosines.data<float>()[row + i];
        const float sine = sines.data<float>()[row + i];
        const float turned = cosine * real - sine * imaginary;
        imaginary = sine * real + cosine * imaginary;
        real = turned;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries AttentionKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Attention", InFloat32<Attention>},
      {"RotaryEmbedding", InFloat32<RotaryEmbedding>},
  };
  return kTable;
}

}  // namespace octet::internal
