// Copies and elementwise arithmetic between any layouts. Each tile goes through a few short passes
// in the first-level cache.
#include <array>

#include "graph/base/rounding.h"
#include "kernels/glue/codec.h"
#include "kernels/glue/elementwise_tiling.h"
#include "kernels/glue/glue.h"
#include "kernels/glue/level_mix.h"

namespace octet::internal {
namespace {

constexpr int64_t kTileElements = 1536;
constexpr int64_t kCopyTileBytes = 8192;

using Table = std::array<uint8_t, 256>;

class MoveKernel : public GlueKernel {
 public:
  MoveKernel(const CopySpec& spec, const RowOps& ops)
      : GlueKernel(ops, "copy"),
        size_(static_cast<int64_t>(SizeOf(spec.to.dtype))),
        tiling_(spec.to.shape, {spec.to.strides, spec.from.strides},
                {.tile_elements = kCopyTileBytes / size_, .tensors = 2}) {}

  absl::Status Run(const KernelArgs& args) const override {
    const auto* from = static_cast<const char*>(args.inputs[0]);
    auto* to = static_cast<char*>(args.outputs[0]);
    const double cost = tiling_.column_stride(kA) == 1 ? 0.03 * static_cast<double>(size_) : 0.2;
    tiling_.ForEach(cost, [&](const Tiling::PerOperand& offsets, Extent extent) {
      ops_.move(size_, tiling_.BlockOf(kA, from + offsets[kA] * size_),
                tiling_.BlockOf(kOutput, to + offsets[kOutput] * size_), extent);
    });
    return absl::OkStatus();
  }

 private:
  int64_t size_;
  Tiling tiling_;
};

// Any function from one byte to another.
class TableKernel : public GlueKernel {
 public:
  TableKernel(const Format& from, const Format& to, const Table& table, const RowOps& ops)
      : GlueKernel(ops, "table"),
        table_(table),
        tiling_(to.shape, {to.strides, from.strides},
                {.tile_elements = kCopyTileBytes, .tensors = 2}) {}

  absl::Status Run(const KernelArgs& args) const override {
    const auto* from = static_cast<const uint8_t*>(args.inputs[0]);
    auto* to = static_cast<uint8_t*>(args.outputs[0]);
    tiling_.ForEach(0.12, [&](const Tiling::PerOperand& offsets, Extent extent) {
      RunTile(tiling_.BlockOf(kA, from + offsets[kA]),
              tiling_.BlockOf(kOutput, to + offsets[kOutput]), extent);
    });
    return absl::OkStatus();
  }

 private:
  void RunTile(Block<const uint8_t> from, const Block<uint8_t>& to, Extent extent) const {
    constexpr int64_t kLongRow = 32;
    if (from.column_stride == 1 && to.column_stride == 1 && extent.width >= kLongRow)
      return ops_.look_up(table_.data(), from, to, extent);
    alignas(64) uint8_t before[kCopyTileBytes];
    alignas(64) uint8_t after[kCopyTileBytes];
    ops_.move(1, from, Block<void>{before, extent.width}, extent);
    ops_.look_up(table_.data(), {before}, {after}, {1, extent.rows * extent.width});
    ops_.move(1, Block<const void>{after, extent.width}, to, extent);
  }

  Table table_;
  Tiling tiling_;
};

class ArithmeticKernel : public GlueKernel {
 public:
  ArithmeticKernel(const ElementwiseSpec& spec, Codec::Use rounding, const char* variant,
                   const RowOps& ops)
      : GlueKernel(ops, variant),
        op_(spec.op),
        activation_(spec.activation),
        codecs_{Codec(spec.output.quantization, rounding, ops),
                Codec(spec.a.quantization, Codec::kRead, ops),
                Codec(spec.b.quantization, Codec::kRead, ops)},
        tiling_(TileElementwise(spec, kTileElements)) {}

  absl::Status Run(const KernelArgs& args) const override {
    const double cost = activation_.kind > Activation::kLeakyRelu ? 0.45 : 0.2;
    tiling_.ForEach(cost, [&](const Tiling::PerOperand& offsets, Extent extent) {
      RunTile(args, offsets, extent);
    });
    return absl::OkStatus();
  }

 private:
  struct Buffers {
    alignas(64) float values[kTensors][kTileElements];
    alignas(64) uint8_t bytes[kTileElements + kReadSlack];
  };

  // The values of an input's tile, with a column stride of 1 or, for `combine`, 0. What is
  // broadcast is converted once.
  Block<const float> Fetch(TileOperand operand, const void* data, const Tiling::PerOperand& offsets,
                           Extent extent, Buffers& buffers) const {
    const Codec& codec = codecs_[operand];
    const Channels channels = ChannelsOf(tiling_, operand, offsets);
    Block<const void> from = tiling_.BlockOf(operand, codec.At(data, offsets[operand]));
    const bool one_row = from.row_stride == 0 && channels.row_stride == 0;
    const bool one_column =
        from.column_stride == 0 && channels.column_stride == 0 && op_ != ElementwiseSpec::kFirst;
    if (one_row) extent.rows = 1;
    if (one_column) extent.width = 1;
    if (from.column_stride != 1 && extent.width > 1) {
      Block<void> packed{buffers.bytes, extent.width};
      if (!codec.quantized()) packed.data = buffers.values[operand];
      ops_.move(codec.element_size(), from, packed, extent);
      from = packed;
    }
    const Block<const float> values = codec.Read(from, extent, buffers.values[operand], channels);
    return {values.data, one_row ? 0 : values.row_stride, one_column ? 0 : 1};
  }

  void RunTile(const KernelArgs& args, const Tiling::PerOperand& offsets, Extent extent) const {
    Buffers buffers;
    const Codec& codec = codecs_[kOutput];
    const Block<void> to = tiling_.BlockOf(kOutput, codec.At(args.outputs[0], offsets[kOutput]));
    const bool scatters = to.column_stride != 1;
    const Block<float> spare{buffers.values[kOutput], extent.width};
    const Block<float> result = scatters ? spare : codec.Stage(to, extent, spare.data);

    Block<const float> values = Fetch(kA, args.inputs[0], offsets, extent, buffers);
    if (op_ != ElementwiseSpec::kFirst) {
      const Block<const float> b = Fetch(kB, args.inputs[1], offsets, extent, buffers);
      ops_.combine(op_, values, b, result, extent);
      values = result;
    }
    if (activation_.kind != Activation::kNone) {
      ops_.activate(activation_, values, result, extent);
      values = result;
    }
    if (scatters && codec.quantized()) {
      const Block<void> packed{buffers.bytes, extent.width};
      codec.Write(values, packed, extent, ChannelsOf(tiling_, kOutput, offsets));
      ops_.move(1, packed, to, extent);
    } else {
      codec.Write(values, to, extent, ChannelsOf(tiling_, kOutput, offsets));
    }
  }

  ElementwiseSpec::Op op_;
  Activation activation_;
  std::array<Codec, kTensors> codecs_;
  Tiling tiling_;
};

bool FitsTable(const ElementwiseSpec& spec) {
  const auto plain = [](const Format& f) { return f.quantized() && f.quantization.per_tensor(); };
  return spec.op == ElementwiseSpec::kFirst && plain(spec.a) && plain(spec.output);
}

std::unique_ptr<Kernel> MakeTabulated(const ElementwiseSpec& spec, const RowOps& ops) {
  const Quantization& from = spec.a.quantization;
  const Quantization& to = spec.output.quantization;
  Table table;
  for (int level = 0; level < table.size(); ++level) {
    const float value =
        spec.activation(static_cast<float>(level - from.ZeroPointAt(0)) * from.ScaleAt(0));
    table[level] =
        RoundAndSaturate(value / to.ScaleAt(0) + to.OffsetAt(0), to.ZeroPointAt(0), 0, 255);
  }
  return std::make_unique<TableKernel>(spec.a, spec.output, table, ops);
}

}  // namespace

std::unique_ptr<Kernel> MakeCopy(const CopySpec& spec, const RowOps& ops) {
  if (spec.flip_sign) {
    Table table;
    for (int level = 0; level < table.size(); ++level) table[level] = level ^ 0x80;
    return std::make_unique<TableKernel>(spec.from, spec.to, table, ops);
  }
  if (SameEncoding(spec.from, spec.to)) return std::make_unique<MoveKernel>(spec, ops);
  const ElementwiseSpec conversion{.a = spec.from, .output = spec.to};
  if (FitsTable(conversion)) return MakeTabulated(conversion, ops);
  const char* variant = !spec.from.quantized() ? "quantize"
                        : spec.to.quantized()  ? "requantize"
                                               : "dequantize";
  return std::make_unique<ArithmeticKernel>(conversion, Codec::kWriteExactly, variant, ops);
}

std::unique_ptr<Kernel> MakeElementwise(const ElementwiseSpec& spec, const RowOps& ops) {
  if (FitsTable(spec)) return MakeTabulated(spec, ops);
  if (std::unique_ptr<Kernel> kernel = MakeLevelMix(spec, ops)) return kernel;
  return std::make_unique<ArithmeticKernel>(spec, Codec::kWrite, "elementwise", ops);
}

}  // namespace octet::internal
