// Attention, a block of queries at a time: its scores never leave the cache. A thread packs the
// keys and values of a head once, for all the blocks of that head that it computes.
#include <algorithm>
#include <cstring>

#include "kernels/glue/codec.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

constexpr int64_t kBlockQueries = 24;

// No score makes up for a mask this low.
constexpr float kHidden = -1e30F;

// An odd number of cache lines, so that the rows of a matrix spread over all cache sets.
int64_t PaddedStride(int64_t width) { return (CeilDiv(width, kPanelWidth) | 1) * kPanelWidth; }

class AttentionKernel : public GlueKernel {
 public:
  AttentionKernel(const AttentionSpec& spec, const RowOps& ops, int threads)
      : GlueKernel(ops, "attention"),
        spec_(spec),
        heads_(spec.output.shape[1]),
        queries_(spec.query.shape[2]),
        keys_(spec.key.shape[2]),
        depth_(spec.query.shape[3]),
        value_depth_(spec.value.shape[3]),
        output_(spec.output_quantization, Codec::kWrite, ops),
        scratch_(threads),
        packed_keys_(AddMatrix(depth_, keys_)),
        packed_values_(AddMatrix(keys_, value_depth_)),
        scaled_queries_(AddMatrix(kBlockQueries, depth_)),
        scores_(AddMatrix(kBlockQueries, keys_)),
        packed_mask_(AddMatrix(spec.mask.defined() ? kBlockQueries : 0, keys_)),
        mixed_(AddMatrix(kBlockQueries, value_depth_)) {}

  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const int64_t blocks = CeilDiv(queries_, kBlockQueries);
    const double cost = static_cast<double>(std::min(queries_, kBlockQueries) * keys_) *
                        (0.3 + 0.02 * static_cast<double>(depth_ + value_depth_));
    const int64_t tasks = spec_.output.shape[0] * heads_ * blocks;
    ParallelFor(tasks, cost, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t head = index / blocks;
        const int64_t query = index % blocks * kBlockQueries;
        const Task task{args,          thread, head / heads_,
                        head % heads_, query,  std::min(kBlockQueries, queries_ - query)};
        if (index == begin || query == 0) PackHead(task);
        const int64_t keys = VisibleKeys(task);
        Score(task, keys);
        Mix(task, keys);
      }
    });
    return absl::OkStatus();
  }

 private:
  enum Input { kQuery, kKey, kValue, kMask };

  struct Matrix {
    ScratchLayout::Buffer buffer;
    int64_t stride;
  };

  // A block of queries of one head.
  struct Task {
    const KernelArgs& args;
    int thread;
    int64_t image;
    int64_t head;
    int64_t first_query;
    int64_t queries;
  };

  Matrix AddMatrix(int64_t rows, int64_t width) {
    return {scratch_.Add<float>(rows * PaddedStride(width)), PaddedStride(width)};
  }
  Block<float> Get(const Task& task, const Matrix& matrix) const {
    return {scratch_.Get<float>(task.args, task.thread, matrix.buffer), matrix.stride};
  }

  static int64_t Offset(const Task& task, const Format& format, int64_t row) {
    // An axis of extent 1 may have any stride.
    const auto along = [&](int axis, int64_t index) {
      return format.shape[axis] == 1 ? 0 : index * format.strides[axis];
    };
    return along(0, task.image) + along(1, task.head) + along(2, row);
  }
  static Block<const float> Rows(const Task& task, Input input, const Format& format, int64_t row) {
    return {static_cast<const float*>(task.args.inputs[input]) + Offset(task, format, row),
            format.shape[2] == 1 ? 0 : format.strides[2],
            format.shape[3] == 1 ? 1 : format.strides[3]};
  }

  // Zeros in the padding, because leftover denormals would slow the products down.
  void Pack(const Block<const float>& from, const Block<float>& to, Extent extent) const {
    if (extent.width % kPanelWidth != 0) {
      const int64_t last_panel = extent.width / kPanelWidth * kPanelWidth;
      for (int64_t row = 0; row < extent.rows; ++row)
        std::memset(to[row] + last_panel, 0, kPanelWidth * sizeof(float));
    }
    ops_.move(sizeof(float), from, to, extent);
  }

  void PackHead(const Task& task) const {
    Pack(Rows(task, kKey, spec_.key, 0).Transposed(), Get(task, packed_keys_), {depth_, keys_});
    Pack(Rows(task, kValue, spec_.value, 0), Get(task, packed_values_), {keys_, value_depth_});
  }

  // Leaves out the last keys if the mask gives them a weight of exactly 0 for every query, as it
  // does to the padding of a batch and to the future of a causal model.
  int64_t VisibleKeys(const Task& task) const {
    if (!spec_.mask.defined()) return keys_;
    const Block<const float> mask = Rows(task, kMask, spec_.mask, task.first_query);
    int64_t most = 0;
    for (int64_t row = 0; row < (mask.row_stride == 0 ? 1 : task.queries); ++row) {
      int64_t keys = keys_;
      while (keys > 0 && mask[row][(keys - 1) * mask.column_stride] <= kHidden) --keys;
      // If all are hidden, none is less so than another.
      if (keys == 0 || keys == keys_) return keys_;
      most = std::max(most, keys);
    }
    return most;
  }

  // scores = scale * query key^T + mask
  void Score(const Task& task, int64_t keys) const {
    const Block<float> queries = Get(task, scaled_queries_);
    const Block<float> scores = Get(task, scores_);
    const Extent extent{task.queries, keys};
    ops_.combine(ElementwiseSpec::kMul, Rows(task, kQuery, spec_.query, task.first_query),
                 {&spec_.scale, 0, 0}, queries, {task.queries, depth_});
    ops_.multiply(queries, Get(task, packed_keys_), depth_, scores, extent);
    if (!spec_.mask.defined()) return;
    Block<const float> mask = Rows(task, kMask, spec_.mask, task.first_query);
    const auto is_zero = [](float value) { return value == 0; };
    if (mask.row_stride == 0 && mask.column_stride == 1 &&
        std::all_of(mask.data, mask.data + keys, is_zero))
      return;
    if (mask.column_stride != 0 && mask.column_stride != 1) {
      ops_.move(sizeof(float), mask, Get(task, packed_mask_), extent);
      mask = Get(task, packed_mask_);
    }
    ops_.combine(ElementwiseSpec::kAdd, scores, mask, scores, extent);
  }

  // output = softmax(scores) value, divided by the sums last, where there is least to divide.
  void Mix(const Task& task, int64_t keys) const {
    const Block<float> scores = Get(task, scores_);
    const Block<float> mixed = Get(task, mixed_);
    float factors[kBlockQueries];
    ops_.exponentiate(scores, scores, factors, {task.queries, keys});
    for (int64_t row = 0; row < task.queries; ++row)
      factors[row] = factors[row] == 0 && spec_.zero_masked_rows ? 0 : 1 / factors[row];

    const Extent extent{task.queries, value_depth_};
    ops_.multiply(scores, Get(task, packed_values_), keys, mixed, extent);
    const Block<void> to{
        output_.At(task.args.outputs[0], Offset(task, spec_.output, task.first_query)),
        spec_.output.strides[2]};
    const Block<float> result = output_.quantized() ? mixed : to.As<float>();
    ops_.combine(ElementwiseSpec::kMul, mixed, {factors, 1, 0}, result, extent);
    output_.Write(result, to, extent, {.first = task.head * value_depth_});
  }

  AttentionSpec spec_;
  int64_t heads_;
  int64_t queries_;
  int64_t keys_;
  int64_t depth_;
  int64_t value_depth_;
  Codec output_;
  ScratchLayout scratch_;
  Matrix packed_keys_;
  Matrix packed_values_;
  Matrix scaled_queries_;
  Matrix scores_;
  Matrix packed_mask_;
  Matrix mixed_;
};

}  // namespace

std::unique_ptr<Kernel> MakeAttention(const AttentionSpec& spec, const RowOps& ops, int threads) {
  return std::make_unique<AttentionKernel>(spec, ops, threads);
}

}  // namespace octet::internal
