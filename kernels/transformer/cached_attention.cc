// Each chunk of keys gives a softmax of its own, and those are merged in order. So the result is
// the same whether threads share the chunks, as for a few queries, or the queries, as for a prompt.
#include "kernels/transformer/cached_attention.h"

#include <xmmintrin.h>

#include <algorithm>
#include <limits>

#include "kernels/glue/scratch_layout.h"
#include "kernels/parallel.h"
#include "kernels/transformer/cache_layout.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

// A row is one query of one head. Those of the heads that share keys are worked on together.
constexpr int64_t kBlockRows = 96;

// Up to this many queries, the threads share the chunks.
constexpr int64_t kFewQueries = 4;

// A row-major cache of this many floats is not read again before the next call, by when the other
// layers have pushed it out of the CPU's caches.
constexpr int64_t kLeastStreamedFloats = 32 << 10;

// Writes past the CPU's caches, which saves reading what it overwrites.
void Stream(const float* from, int64_t count, float* to) {
  const auto misfit = static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) % 16 / sizeof(float));
  int64_t i = std::min(count, (4 - misfit) % 4);
  std::copy_n(from, i, to);
  for (; i + 4 <= count; i += 4) _mm_stream_ps(to + i, _mm_loadu_ps(from + i));
  std::copy(from + i, from + count, to + i);
}

class CachedAttention : public Kernel {
 public:
  CachedAttention(const CachedAttentionSpec& spec, const KernelContext& context)
      : spec_(spec),
        loops_(*TransformerLoopsOf(context.isa)),
        batch_(spec.query.shape[0]),
        heads_(spec.query.shape[1]),
        queries_(spec.query.shape[2]),
        depth_(spec.query.shape[3]),
        value_depth_(spec.output.shape[3]),
        padded_depth_(RoundUp(value_depth_, loops_.panel)),
        softmax_size_(padded_depth_ + kSoftmaxTail),
        new_keys_(spec.key.defined() ? spec.key.shape[2] : 0),
        scratch_(context.threads),
        scaled_(scratch_.Add<float>(kBlockRows * depth_)),
        visible_(scratch_.Add<VisibleKeys>(kBlockRows)),
        totals_(scratch_.Add<float>(kBlockRows * softmax_size_)),
        parts_(scratch_.Add<float>(kBlockRows * softmax_size_)),
        keys_(scratch_.Add<float>(kChunkKeys * depth_)),
        values_(scratch_.Add<float>(kChunkKeys * padded_depth_)),
        unrounded_(scratch_.Add<float>(kChunkKeys * std::max(depth_, padded_depth_))) {}

  std::string name() const override { return absl::StrCat(loops_.rows->name, ":cached_attention"); }
  size_t scratch_bytes() const override { return scratch_.bytes(); }

  absl::Status Run(const KernelArgs& args) const override {
    const auto& call = *static_cast<const AttentionCall*>(args.inputs[3]);
    const int64_t planes = batch_ * call.cache_heads;
    const int64_t group = heads_ / call.cache_heads;
    const Job job{args,
                  call,
                  {&loops_, true, planes, depth_, call.halves},
                  {&loops_, false, planes, value_depth_, call.halves},
                  planes,
                  group,
                  CeilDiv(group * queries_, kBlockRows),
                  call.past + new_keys_};
    if (spec_.key.defined()) {
      Append(job, call.keys, job.keys, spec_.key, args.inputs[1]);
      Append(job, call.values, job.values, spec_.value, args.inputs[2]);
    }
    queries_ <= kFewQueries ? ShareChunks(job) : ShareQueries(job);
    return absl::OkStatus();
  }

 private:
  struct Job {
    const KernelArgs& args;
    const AttentionCall& call;
    CacheLayout keys;
    CacheLayout values;
    int64_t planes;  // The heads of the cache in all the batch.
    int64_t group;
    int64_t blocks;
    int64_t length;
  };

  // A block of rows of one plane, in the order [query][head of the group].
  struct Rows {
    int thread;
    int64_t plane;
    int64_t first;
    int64_t count;
  };

  // One chunk of one plane.
  struct Task {
    int64_t plane;
    int64_t chunk;
  };

  struct Place {
    int64_t image;
    int64_t head;
    int64_t query;

    int64_t In(const Format& format) const {
      return image * format.strides[0] + head * format.strides[1] + query * format.strides[2];
    }
  };

  static Place PlaceOf(const Job& job, int64_t plane, int64_t row) {
    const int64_t heads = job.call.cache_heads;
    return {plane / heads, plane % heads * job.group + row % job.group, row / job.group};
  }

  Rows BlockOf(const Job& job, int thread, int64_t plane, int64_t block) const {
    const int64_t first = block * kBlockRows;
    return {thread, plane, first, std::min(kBlockRows, job.group * queries_ - first)};
  }

  template <typename T = float>
  T* Get(const Job& job, const Rows& rows, ScratchLayout::Buffer buffer) const {
    return scratch_.Get<T>(job.args, rows.thread, buffer);
  }

  // Writes the new rows.
  void Append(const Job& job, const CacheOperand& cache, const CacheLayout& layout,
              const Format& format, const void* data) const {
    const int64_t depth = layout.depth;
    const int64_t pieces = CeilDiv(new_keys_, kChunkKeys);
    const auto cost = static_cast<double>(std::min(new_keys_, kChunkKeys) * depth) / 4;
    ParallelFor(job.planes * pieces, cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t plane = task / pieces;
        const int64_t first = task % pieces * kChunkKeys;
        const int64_t count = std::min(kChunkKeys, new_keys_ - first);
        const int64_t position = job.call.past + first;
        const Place place{plane / job.call.cache_heads, plane % job.call.cache_heads, first};
        const Block<const float> from{static_cast<const float*>(data) + place.In(format),
                                      format.strides[2]};
        if (cache.packed != nullptr) {
          layout.Write(from, plane, position, count, cache.packed);
        } else {
          loops_.rows->move(sizeof(float), from,
                            {cache.present + (plane * job.length + position) * depth, depth},
                            {count, depth});
        }
      }
    });
  }

  // Copies one chunk of a row-major cache from its past to its present. The thread must fence its
  // stores before others read them.
  static void CarryOver(const Job& job, const CacheOperand& cache, int64_t depth, int64_t plane,
                        int64_t chunk) {
    const int64_t past = job.call.past;
    const int64_t first = chunk * kChunkKeys;
    if (cache.present == nullptr || first >= past) return;
    const float* const from = cache.past + (plane * past + first) * depth;
    float* const to = cache.present + (plane * job.length + first) * depth;
    const int64_t count = std::min(kChunkKeys, past - first) * depth;
    if (job.planes * past * depth >= kLeastStreamedFloats) return Stream(from, count, to);
    std::copy_n(from, count, to);
  }

  void CarryOver(const Job& job, int64_t plane, int64_t chunk) const {
    CarryOver(job, job.call.keys, depth_, plane, chunk);
    CarryOver(job, job.call.values, value_depth_, plane, chunk);
  }

  void LoadQueries(const Job& job, const Rows& rows) const {
    const AttentionCall& call = job.call;
    for (int64_t row = 0; row < rows.count; ++row) {
      const Place place = PlaceOf(job, rows.plane, rows.first + row);
      const float* const query =
          static_cast<const float*>(job.args.inputs[0]) + place.In(spec_.query);
      loops_.rows->combine(ElementwiseSpec::kMul, {query}, {&call.scale, 0, 0},
                           {Get(job, rows, scaled_) + row * depth_}, {1, depth_});
      Get<VisibleKeys>(job, rows, visible_)[row] =
          call.visible[place.image * call.visible_batch_stride +
                       place.head * call.visible_head_stride + place.query];
    }
  }

  // How many keys of a chunk some rows need; 0 if they see none.
  static int64_t NeededKeys(const VisibleKeys* visible, int64_t rows, int64_t first_key) {
    int64_t last = first_key;
    for (int64_t row = 0; row < rows; ++row) {
      if (visible[row].first < first_key + kChunkKeys) last = std::max(last, visible[row].last);
    }
    return std::min(last - first_key, kChunkKeys);
  }

  // A chunk where it lies, or packed into `spare`.
  const float* Chunk(const Job& job, const Rows& rows, const CacheOperand& cache,
                     const CacheLayout& layout, int64_t chunk, int64_t count, float* spare) const {
    const int64_t plane = rows.plane;
    if (cache.packed != nullptr) return cache.packed + layout.ChunkOffset(chunk, plane);
    const int64_t first = chunk * kChunkKeys;
    const int64_t depth = layout.depth;
    if (layout.halves) {
      layout.WriteHalves({cache.past + (plane * job.length + first) * depth, depth},
                         std::min(kChunkKeys, job.length - first), Get(job, rows, unrounded_),
                         spare);
      return spare;
    }
    // Leftovers in the padding could be denormal, and slow the products down.
    if ((layout.keys ? count : layout.depth) % layout.loops->panel != 0)
      std::fill_n(spare, layout.chunk_size(), 0.0F);
    const int64_t old = std::clamp<int64_t>(job.call.past - first, 0, count);
    if (old > 0)
      layout.Write({cache.past + (plane * job.call.past + first) * depth, depth}, 0, 0, old, spare);
    if (count > old)
      layout.Write({cache.present + (plane * job.length + first + old) * depth, depth}, 0, old,
                   count - old, spare);
    return spare;
  }

  void Clear(float* softmaxes, int64_t rows) const {
    std::fill_n(softmaxes, rows * softmax_size_, 0.0F);
    for (int64_t row = 0; row < rows; ++row)
      softmaxes[row * softmax_size_ + padded_depth_] = std::numeric_limits<float>::lowest();
  }

  // Where a chunk lies; null if it has no past.
  static const float* StartOf(const Job& job, const CacheOperand& cache, const CacheLayout& layout,
                              Task task) {
    const int64_t first = task.chunk * kChunkKeys;
    if (first >= job.call.past) return nullptr;
    return cache.packed != nullptr
               ? cache.packed + layout.ChunkOffset(task.chunk, task.plane)
               : cache.past + (task.plane * job.call.past + first) * layout.depth;
  }

  // Writes the rows' softmaxes over one chunk, and fetches the `next` one.
  void AttendChunk(const Job& job, const Rows& rows, int64_t chunk, Task next,
                   float* softmaxes) const {
    const VisibleKeys* const visible = Get<VisibleKeys>(job, rows, visible_);
    const int64_t first_key = chunk * kChunkKeys;
    const int64_t needed = NeededKeys(visible, rows.count, first_key);
    if (needed == 0) return Clear(softmaxes, rows.count);
    const AttentionCall& call = job.call;
    const float* const keys =
        Chunk(job, rows, call.keys, job.keys, chunk, needed, Get(job, rows, keys_));
    const float* const values =
        Chunk(job, rows, call.values, job.values, chunk, needed, Get(job, rows, values_));
    const float* upcoming_keys = StartOf(job, call.keys, job.keys, next);
    const float* const upcoming_values = StartOf(job, call.values, job.values, next);
    for (int64_t row = 0; row < rows.count; row += loops_.attention_rows) {
      const int64_t count = std::min<int64_t>(loops_.attention_rows, rows.count - row);
      const int64_t key_count = NeededKeys(visible + row, count, first_key);
      float* const to = softmaxes + row * softmax_size_;
      if (key_count == 0) {
        Clear(to, count);
        continue;
      }
      loops_.attend({Get(job, rows, scaled_) + row * depth_, visible + row, count, depth_,
                     padded_depth_, first_key, key_count, call.halves, keys, values,
                     std::exchange(upcoming_keys, nullptr), upcoming_values, to});
    }
  }

  void Store(const Job& job, const Rows& rows, const float* softmaxes) const {
    for (int64_t row = 0; row < rows.count; ++row, softmaxes += softmax_size_) {
      const float sum = softmaxes[padded_depth_ + 1];
      const float factor = sum == 0 && job.call.zero_masked_rows ? 0 : 1 / sum;
      float* const to = static_cast<float*>(job.args.outputs[0]) +
                        PlaceOf(job, rows.plane, rows.first + row).In(spec_.output);
      loops_.rows->combine(ElementwiseSpec::kMul, {softmaxes}, {&factor, 0, 0}, {to},
                           {1, value_depth_});
    }
  }

  double ChunkCost(const Job& job) const {
    const int64_t rows = std::min(kBlockRows, job.group * queries_);
    return static_cast<double>(std::min(job.length, kChunkKeys) * (depth_ + value_depth_)) *
           (0.15 + 0.025 * static_cast<double>(rows));
  }

  // Tasks are in the order in which their keys lie.
  static Task TaskAt(const Job& job, int64_t index) {
    if (job.call.keys.packed != nullptr) return {index % job.planes, index / job.planes};
    const int64_t chunks = CeilDiv(job.length, kChunkKeys);
    return {index / chunks, index % chunks};
  }

  // How many tasks have their middle among the first `keys` keys of that order.
  static int64_t TasksBefore(const Job& job, int64_t keys) {
    const int64_t whole = job.length / kChunkKeys;
    const int64_t rest = job.length % kChunkKeys;
    // Of `count` whole chunks and the short ones that follow them.
    const auto before = [&](int64_t key, int64_t count) {
      const int64_t beyond = key - count * kChunkKeys;
      return beyond <= 0 ? (key + kChunkKeys / 2) / kChunkKeys : count + (beyond + rest / 2) / rest;
    };
    if (job.call.keys.packed != nullptr) return before(keys, job.planes * whole);
    return keys / job.length * CeilDiv(job.length, kChunkKeys) + before(keys % job.length, whole);
  }

  void ShareChunks(const Job& job) const {
    const int64_t chunks = CeilDiv(job.length, kChunkKeys);
    const int64_t plane_size = job.group * queries_ * softmax_size_;
    float* const parts = job.call.workspace;  // [chunk][plane][row]
    // The threads share keys and not tasks, since each plane's last chunk may be short.
    const double key_cost = ChunkCost(job) / static_cast<double>(std::min(job.length, kChunkKeys));
    ParallelFor(job.planes * job.length, key_cost, [&](int64_t begin, int64_t end, int thread) {
      const int64_t last = TasksBefore(job, end) - 1;
      for (int64_t index = TasksBefore(job, begin); index <= last; ++index) {
        const auto [plane, chunk] = TaskAt(job, index);
        CarryOver(job, plane, chunk);
        for (int64_t block = 0; block < job.blocks; ++block) {
          const Rows rows = BlockOf(job, thread, plane, block);
          LoadQueries(job, rows);
          AttendChunk(
              job, rows, chunk, TaskAt(job, std::min(index + 1, last)),
              parts + (chunk * job.planes + plane) * plane_size + rows.first * softmax_size_);
        }
      }
      _mm_sfence();
    });
    const double cost = 0.1 * static_cast<double>(chunks * plane_size);
    ParallelFor(job.planes, cost, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t plane = begin; plane < end; ++plane) {
        const Rows rows{thread, plane, 0, job.group * queries_};
        float* const totals = parts + plane * plane_size;
        for (int64_t chunk = 1; chunk < chunks; ++chunk) {
          loops_.merge_softmaxes(totals, totals + chunk * job.planes * plane_size, rows.count,
                                 padded_depth_);
        }
        Store(job, rows, totals);
      }
    });
  }

  void ShareQueries(const Job& job) const {
    const int64_t chunks = CeilDiv(job.length, kChunkKeys);
    if (job.call.keys.present != nullptr || job.call.values.present != nullptr) {
      const auto floats =
          static_cast<double>(std::min(job.call.past, kChunkKeys) * (depth_ + value_depth_));
      ParallelFor(job.planes * chunks, floats / 4, [&](int64_t begin, int64_t end, int) {
        for (int64_t task = begin; task < end; ++task) CarryOver(job, task / chunks, task % chunks);
        _mm_sfence();
      });
    }
    const double cost = ChunkCost(job) * static_cast<double>(chunks);
    ParallelFor(job.planes * job.blocks, cost, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t task = begin; task < end; ++task) {
        // Early and late queries take turns, since a causal mask leaves the late ones more to do.
        const int64_t turn = task % job.blocks;
        const Rows rows = BlockOf(job, thread, task / job.blocks,
                                  turn % 2 == 0 ? turn / 2 : job.blocks - 1 - turn / 2);
        LoadQueries(job, rows);
        float* const totals = Get(job, rows, totals_);
        float* const parts = Get(job, rows, parts_);
        for (int64_t chunk = 0; chunk < chunks; ++chunk) {
          if (chunk > 0 && NeededKeys(Get<VisibleKeys>(job, rows, visible_), rows.count,
                                      chunk * kChunkKeys) == 0)
            continue;
          AttendChunk(job, rows, chunk, {rows.plane, chunk + 1}, chunk == 0 ? totals : parts);
          if (chunk > 0) loops_.merge_softmaxes(totals, parts, rows.count, padded_depth_);
        }
        Store(job, rows, totals);
      }
    });
  }

  CachedAttentionSpec spec_;
  const TransformerLoops& loops_;
  int64_t batch_;
  int64_t heads_;
  int64_t queries_;
  int64_t depth_;
  int64_t value_depth_;
  int64_t padded_depth_;
  int64_t softmax_size_;
  int64_t new_keys_;
  ScratchLayout scratch_;
  ScratchLayout::Buffer scaled_;
  ScratchLayout::Buffer visible_;
  ScratchLayout::Buffer totals_;
  ScratchLayout::Buffer parts_;
  ScratchLayout::Buffer keys_;
  ScratchLayout::Buffer values_;
  ScratchLayout::Buffer unrounded_;
};

}  // namespace

int64_t AttentionWorkspace(const TransformerLoops& loops, int64_t heads, int64_t queries,
                           int64_t keys, int64_t value_depth) {
  if (queries > kFewQueries) return 0;
  return CeilDiv(keys, kChunkKeys) * heads * queries *
         (RoundUp(value_depth, loops.panel) + kSoftmaxTail);
}

std::unique_ptr<Kernel> MakeCachedAttention(const CachedAttentionSpec& spec,
                                            const KernelContext& context) {
  return std::make_unique<CachedAttention>(spec, context);
}

}  // namespace octet::internal
