#include "kernels/transformer/word_attention.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "kernels/glue/glue.h"
#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

constexpr int64_t kLeastQueries = 48;
constexpr int64_t kLeastKeys = 128;
constexpr int64_t kMostDepth = 1024;  // Rounding then lengthens a query or key by at most 16 steps.

// Bounds scale * |query| * |key|. A score's error is about 1.3e-5 times that.
constexpr float kMostScore = 128;
// What is shorter or smaller is scaled as if it were not, so that all factors stay finite.
constexpr float kLeastLength = 1e-15F;
constexpr float kLeastValue = 1e-30F;

AttentionSpec OneHeadOf(AttentionSpec spec) {
  for (Format* format : {&spec.query, &spec.key, &spec.value, &spec.output})
    format->shape[0] = format->shape[1] = 1;
  return spec;
}

class WordAttentionKernel : public Kernel {
 public:
  WordAttentionKernel(const AttentionSpec& spec, const TransformerLoops& loops, int threads)
      : spec_(spec),
        loops_(loops),
        in_float_(MakeAttention(OneHeadOf(spec), *loops.rows, threads)),
        heads_(spec.output.shape[0] * spec.output.shape[1]),
        queries_(spec.query.shape[2]),
        keys_(spec.key.shape[2]),
        pairs_(spec.query.shape[3] / 2),
        value_depth_(spec.value.shape[3]),
        padded_keys_(RoundUp(keys_, kKeyRun)),
        padded_depth_(RoundUp(value_depth_, loops.panel)),
        zeros_(value_depth_),
        scratch_(threads),
        rounded_(scratch_.Add<int32_t>(loops.panel * pairs_)),
        packed_keys_(scratch_.Add<int32_t>(padded_keys_ * pairs_)),
        packed_values_(scratch_.Add<int32_t>(padded_keys_ / 2 * padded_depth_)),
        factors_(scratch_.Add<float>(std::max(pairs_, value_depth_))),
        value_steps_(scratch_.Add<float>(value_depth_)),
        scores_(scratch_.Add<float>(loops.attention_rows * padded_keys_)),
        mixed_(scratch_.Add<float>(loops.attention_rows * padded_depth_)),
        flags_offset_(std::max(scratch_.bytes(), in_float_->scratch_bytes())) {}

  std::string name() const override { return absl::StrCat(loops_.rows->name, ":attention16"); }
  size_t scratch_bytes() const override { return flags_offset_ + heads_; }

  absl::Status Run(const KernelArgs& args) const override {
    auto* const needs_float = reinterpret_cast<bool*>(args.scratch + flags_offset_);
    const int64_t tiles = CeilDiv(queries_, loops_.attention_rows);
    const double cost = static_cast<double>(loops_.attention_rows * keys_) *
                        (0.2 + 0.012 * static_cast<double>(2 * pairs_ + value_depth_));
    ParallelFor(heads_ * tiles, cost, [&](int64_t begin, int64_t end, int thread) {
      std::optional<float> scale;
      for (int64_t task = begin; task < end; ++task) {
        const Head head{args, thread, task / tiles};
        const int64_t query = task % tiles * loops_.attention_rows;
        if (task == begin || query == 0) scale = Prepare(head);
        if (query == 0) needs_float[head.index] = !scale;
        if (scale) Attend(head, query, *scale);
      }
    });
    for (int64_t index = 0; index < heads_; ++index) {
      if (!needs_float[index]) continue;
      const Head head{args, 0, index};
      const void* const inputs[] = {Queries(head).data, Keys(head).data, Values(head).data,
                                    nullptr};
      void* const outputs[] = {Output(head).data};
      OCTET_RETURN_IF_ERROR(in_float_->Run({inputs, outputs, args.scratch}));
    }
    return absl::OkStatus();
  }

 private:
  struct Head {
    const KernelArgs& args;
    int thread;
    int64_t index;  // In all the batch.
  };

  template <typename T>
  Block<T> RowsOf(const Head& head, T* data, const Format& format) const {
    const int64_t heads = spec_.output.shape[1];
    return {data + head.index / heads * format.strides[0] + head.index % heads * format.strides[1],
            format.strides[2]};
  }
  Block<const float> Queries(const Head& head) const {
    return RowsOf(head, static_cast<const float*>(head.args.inputs[0]), spec_.query);
  }
  Block<const float> Keys(const Head& head) const {
    return RowsOf(head, static_cast<const float*>(head.args.inputs[1]), spec_.key);
  }
  Block<const float> Values(const Head& head) const {
    return RowsOf(head, static_cast<const float*>(head.args.inputs[2]), spec_.value);
  }
  Block<float> Output(const Head& head) const {
    return RowsOf(head, static_cast<float*>(head.args.outputs[0]), spec_.output);
  }
  template <typename T = float>
  T* Get(const Head& head, ScratchLayout::Buffer buffer) const {
    return scratch_.Get<T>(head.args, head.thread, buffer);
  }

  float LongestOf(const Block<const float>& rows, int64_t count) const {
    return std::max(std::sqrt(loops_.words.longest_row(rows, {count, 2 * pairs_})), kLeastLength);
  }

  // Into `rounded_`, by `factors_`.
  const int32_t* RoundRows(const Head& head, const Block<const float>& from, int64_t first,
                           int64_t count) const {
    auto* const to = Get<int32_t>(head, rounded_);
    loops_.words.round_pairs({from[first], from.row_stride},
                             {from[first] + pairs_, from.row_stride}, Get(head, factors_),
                             {to, pairs_}, {count, pairs_});
    return to;
  }

  void PackKeys(const Head& head, float longest) const {
    const int64_t panel = loops_.panel;
    std::fill_n(Get(head, factors_), pairs_, kWordSteps / longest);
    for (int64_t key = 0; key < keys_; key += panel) {
      const int64_t count = std::min(panel, keys_ - key);
      int32_t* const to = Get<int32_t>(head, packed_keys_) + key * pairs_;
      if (count < panel) std::fill_n(to, panel * pairs_, 0);
      loops_.rows->move(sizeof(int32_t), {RoundRows(head, Keys(head), key, count), 1, pairs_},
                        {to, panel}, {pairs_, count});
    }
  }

  // False if one is not finite.
  bool PackValues(const Head& head) const {
    constexpr int64_t kApart = kKeyRun / 2;
    const Block<const float> values = Values(head);
    float* const steps = Get(head, value_steps_);
    float* const factors = Get(head, factors_);
    loops_.words.column_tops(values, {keys_, value_depth_}, steps);
    for (int64_t column = 0; column < value_depth_; ++column) {
      if (!std::isfinite(steps[column])) return false;
      steps[column] = std::max(steps[column], kLeastValue) / kValueSteps;
      factors[column] = 1 / steps[column];
    }
    const int64_t panel = loops_.panel;
    for (int64_t key = 0; key < keys_; key += kKeyRun) {
      // Of the run's pairs, so many have a first key, and so many a second one.
      const int64_t firsts = std::min(kApart, keys_ - key);
      const int64_t seconds = std::clamp<int64_t>(keys_ - key - kApart, 0, kApart);
      for (int64_t column = 0; column < value_depth_; column += panel) {
        const int64_t width = std::min(panel, value_depth_ - column);
        int32_t* const to =
            Get<int32_t>(head, packed_values_) + (column * padded_keys_ + key * panel) / 2;
        if (firsts < kApart || width < panel) std::fill_n(to, kApart * panel, 0);
        const auto from = [&](int64_t row) {
          return row < keys_ ? Block<const float>{values[row] + column, values.row_stride}
                             : Block<const float>{zeros_.data(), 0};
        };
        loops_.words.round_pairs(from(key), from(key + kApart), factors + column, {to, panel},
                                 {seconds, width});
        loops_.words.round_pairs(from(key + seconds), from(keys_), factors + column,
                                 {to + seconds * panel, panel}, {firsts - seconds, width});
      }
    }
    return true;
  }

  // Packs the head, leaves the queries' factors in `factors_`, and returns WordAttention::scale.
  // Nothing if the head needs float.
  std::optional<float> Prepare(const Head& head) const {
    const float query = LongestOf(Queries(head), queries_);
    const float key = LongestOf(Keys(head), keys_);
    const float most = spec_.scale * query * key;
    if (!(most <= kMostScore) || !PackValues(head)) return std::nullopt;
    PackKeys(head, key);
    std::fill_n(Get(head, factors_), pairs_, kWordSteps / query);
    return std::max(most, kLeastLength) / (kWordSteps * kWordSteps);
  }

  void Attend(const Head& head, int64_t query, float scale) const {
    const int64_t rows = std::min<int64_t>(loops_.attention_rows, queries_ - query);
    float* const mixed = Get(head, mixed_);
    loops_.words.attend({RoundRows(head, Queries(head), query, rows), rows, pairs_, keys_,
                         padded_depth_, Get<int32_t>(head, packed_keys_),
                         Get<int32_t>(head, packed_values_), scale, Get(head, scores_), mixed});
    const Block<float> output = Output(head);
    loops_.rows->combine(ElementwiseSpec::kMul, {mixed, padded_depth_},
                         {Get(head, value_steps_), 0}, {output[query], output.row_stride},
                         {rows, value_depth_});
  }

  AttentionSpec spec_;
  const TransformerLoops& loops_;
  std::unique_ptr<Kernel> in_float_;
  int64_t heads_;
  int64_t queries_;
  int64_t keys_;
  int64_t pairs_;
  int64_t value_depth_;
  int64_t padded_keys_;
  int64_t padded_depth_;
  std::vector<float> zeros_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer rounded_;  // A panel of keys, or a tile of queries, which is smaller.
  ScratchLayout::Buffer packed_keys_;
  ScratchLayout::Buffer packed_values_;
  ScratchLayout::Buffer factors_;
  ScratchLayout::Buffer value_steps_;
  ScratchLayout::Buffer scores_;
  ScratchLayout::Buffer mixed_;
  size_t flags_offset_;
};

}  // namespace

std::unique_ptr<Kernel> MakeWordAttention(const AttentionSpec& spec, const KernelContext& context) {
  const TransformerLoops* const loops = TransformerLoopsOf(context.isa);
  const int64_t depth = spec.query.shape[3];
  if (loops == nullptr || spec.mask.defined() || !spec.output_quantization.empty() ||
      !(spec.scale > 0) || depth == 0 || depth % 2 != 0 || depth > kMostDepth ||
      spec.query.shape[2] < kLeastQueries || spec.key.shape[2] < kLeastKeys)
    return nullptr;
  return std::make_unique<WordAttentionKernel>(spec, *loops, context.threads);
}

}  // namespace octet::internal
