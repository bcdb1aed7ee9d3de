#include "graph/onnx/stored_matrix.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "graph/onnx/nibbles.h"
#include "graph/ops/quantize_linear.h"

namespace octet::internal {
namespace {

// Rows that have a single scale are cut into groups of this size, which the fast kernels take.
constexpr int64_t kUsualGroupSize = 32;
constexpr int64_t kMaxGroupSize = 1 << 20;
// A matrix is transposed in strips of so many rows, whose ends stay in the cache.
constexpr int64_t kStripRows = 64;

int BitsOf(DType dtype) { return IsNibble(dtype) ? 4 : 8; }
bool IsSigned(DType dtype) { return dtype == kInt4 || dtype == DType::kInt8; }
// Flipping these bits adds the midpoint to a signed level.
int SignBit(DType dtype) { return IsSigned(dtype) ? 1 << (BitsOf(dtype) - 1) : 0; }

std::string DescribeStored(const Tensor& tensor) {
  if (!IsNibble(tensor.dtype())) return Describe(tensor);
  return (tensor.dtype() == kInt4 ? "int4" : "uint4") + ToString(tensor.shape());
}

// Where element [row, column] lies, counted in elements.
struct Steps {
  int64_t row;
  int64_t column;
};

Steps DenseSteps(int64_t rows, int64_t columns, int column_axis) {
  return column_axis == 1 ? Steps{columns, 1} : Steps{1, rows};
}

// Copies [rows, columns] levels into zeroed storage, flipping the bits of `flip`.
void CopyLevels(const uint8_t* from, Steps from_steps, uint8_t* to, Steps to_steps, int64_t rows,
                int64_t columns, int bits, int flip) {
  for (int64_t first = 0; first < rows; first += kStripRows) {
    const int64_t last = std::min(first + kStripRows, rows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < last; ++row) {
        SetLevel(to, bits, row * to_steps.row + column * to_steps.column,
                 LevelAt(from, bits, row * from_steps.row + column * from_steps.column) ^ flip);
      }
    }
  }
}

BlockedMatrix EmptyMatrix(int bits, int64_t rows, int64_t depth, int64_t group_size) {
  const int64_t groups = CeilDiv(depth, group_size);
  return {bits, depth, Tensor(DType::kUint8, {rows, groups, group_size * bits / 8}),
          Tensor(DType::kFloat32, {rows, groups})};
}

void DropUsualZeroPoints(BlockedMatrix& matrix) {
  if (matrix.zero_points.dtype() == DType::kUint8 &&
      std::ranges::count(matrix.zero_points.values<uint8_t>(), matrix.midpoint()) ==
          matrix.zero_points.size())
    matrix.zero_points = Tensor();
}

absl::Status CheckCount(const Tensor& tensor, int64_t count, std::string_view what) {
  OCTET_REQUIRE(tensor.size() == count, what, " are ", DescribeStored(tensor), " where ", count,
                " elements are needed; the file is damaged, so copy or export it again");
  return absl::OkStatus();
}

// ONNX Runtime's layout is the IR's, but for zero points, which are packed row by row.
absl::StatusOr<BlockedMatrix> PackRows(const StoredMatrix& stored, int64_t bits, int64_t rows,
                                       int64_t depth, int64_t group_size, bool padded) {
  if (bits != 4 && bits != 8)
    return Unsupported("weights of ", bits, " bits are not supported; quantize to 4 or 8");
  OCTET_REQUIRE(group_size >= 2 && group_size % 2 == 0 && group_size <= kMaxGroupSize,
                "block_size must be even, and from 2 to ", kMaxGroupSize, ", not ", group_size);
  OCTET_REQUIRE(rows > 0 && depth > 0, "the weights have ", rows, " rows of ", depth, " values");
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, {rows, depth}));
  OCTET_REQUIRE(stored.levels.dtype() == DType::kUint8, "the packed weights must be uint8, not ",
                DescribeStored(stored.levels));
  OCTET_REQUIRE(IsFloat(stored.scales.dtype()), "the scales must be floats, not ",
                DescribeStored(stored.scales));
  const int64_t groups = CeilDiv(depth, group_size);
  const Shape packed = {rows, groups, group_size * bits / 8};
  const int64_t row_bytes = padded ? packed[1] * packed[2] : depth * bits / 8;
  OCTET_RETURN_IF_ERROR(CheckCount(stored.levels, rows * row_bytes, "the packed weights"));
  OCTET_RETURN_IF_ERROR(CheckCount(stored.scales, rows * groups, "the scales"));
  BlockedMatrix matrix{static_cast<int>(bits), depth, stored.levels.Reshaped(packed),
                       Cast(stored.scales, DType::kFloat32).Reshaped({rows, groups})};
  if (row_bytes != packed[1] * packed[2]) {
    OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, packed));
    matrix.levels = Tensor(DType::kUint8, packed);
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(matrix.levels.data<uint8_t>() + row * packed[1] * packed[2],
                  stored.levels.data<uint8_t>() + row * row_bytes, row_bytes);
    }
  }
  const Tensor& zero_points = stored.zero_points;
  if (IsFloat(zero_points.dtype())) {
    OCTET_RETURN_IF_ERROR(CheckCount(zero_points, rows * groups, "the zero points"));
    matrix.zero_points = Cast(zero_points, DType::kFloat32).Reshaped({rows, groups});
  } else if (zero_points.defined()) {
    OCTET_REQUIRE(zero_points.dtype() == DType::kUint8,
                  "the zero points must be uint8 or floats, not ", DescribeStored(zero_points));
    const int64_t stride = RoundUp(groups, 8 / bits);
    OCTET_RETURN_IF_ERROR(CheckCount(zero_points, rows * stride * bits / 8, "the zero points"));
    matrix.zero_points = Tensor::Uninitialized(DType::kUint8, {rows, groups});
    for (int64_t i = 0; i < rows * groups; ++i) {
      matrix.zero_points.data<uint8_t>()[i] = static_cast<uint8_t>(
          LevelAt(zero_points.data<uint8_t>(), matrix.bits, i / groups * stride + i % groups));
    }
  }
  DropUsualZeroPoints(matrix);
  return matrix;
}

Tensor ZeroedLevels(DType dtype, const Shape& shape) {
  const auto bytes = static_cast<int64_t>(StoredBytes(Placeholder(dtype, shape)));
  return Reinterpreted(Tensor(DType::kUint8, {bytes}), dtype, shape);
}

}  // namespace

int IntegerAt(const Tensor& integers, int64_t index) {
  const int sign = SignBit(integers.dtype());
  return (LevelAt(integers.data<uint8_t>(), BitsOf(integers.dtype()), index) ^ sign) - sign;
}

std::optional<BlockedMatrix> PackDequantized(const Operator& dequantize, const StoredMatrix& stored,
                                             int depth_axis) {
  const auto& [levels, scales, zero_points] = stored;
  const DType dtype = levels.dtype();
  const int64_t block_size = dequantize.Int("block_size");
  if (!(IsNibble(dtype) || (IsByte(dtype) && block_size > 0)) || levels.rank() != 2 ||
      levels.size() == 0 || !IsFloat(scales.dtype()) || scales.dtype() == DType::kFloat64 ||
      (zero_points.defined() && zero_points.dtype() != dtype))
    return std::nullopt;
  const std::vector<Tensor> operands = {Placeholder(DType::kUint8, levels.shape()), scales,
                                        zero_points};
  const absl::StatusOr<ScaleGroups> sharing = ParseScaleGroups(dequantize, operands);
  if (!sharing.ok()) return std::nullopt;
  const bool blocked = sharing->block_size > 0;
  if (sharing->axis >= 0 && (sharing->axis == depth_axis) != blocked) return std::nullopt;
  const int64_t depth = levels.shape()[depth_axis];
  const int64_t rows = levels.shape()[1 - depth_axis];
  const bool several = blocked && block_size < depth;
  const int bits = BitsOf(dtype);
  if (several && block_size * bits % 8 != 0) return std::nullopt;

  BlockedMatrix matrix = EmptyMatrix(bits, rows, depth, several ? block_size : kUsualGroupSize);
  const int64_t groups = matrix.groups();
  CopyLevels(levels.data<uint8_t>(), DenseSteps(rows, depth, depth_axis),
             matrix.levels.data<uint8_t>(), {groups * matrix.group_size(), 1}, rows, depth, bits,
             SignBit(dtype));
  const Steps steps =
      several ? DenseSteps(rows, groups, depth_axis) : Steps{sharing->axis >= 0 ? 1 : 0, 0};
  const Tensor wide_scales = Cast(scales, DType::kFloat32);
  matrix.zero_points = Tensor::Uninitialized(DType::kUint8, {rows, groups});
  for (int64_t row = 0, i = 0; row < rows; ++row) {
    for (int64_t group = 0; group < groups; ++group, ++i) {
      const int64_t source = row * steps.row + group * steps.column;
      matrix.scales.data<float>()[i] = wide_scales.data<float>()[source];
      matrix.zero_points.data<uint8_t>()[i] = static_cast<uint8_t>(
          SignBit(dtype) + (zero_points.defined() ? IntegerAt(zero_points, source) : 0));
    }
  }
  DropUsualZeroPoints(matrix);
  return matrix;
}

absl::StatusOr<BlockedMatrix> PackMatMulNBits(const Operator& op, const StoredMatrix& stored) {
  return PackRows(stored, op.Int("bits", 4), op.Int("N"), op.Int("K"), op.Int("block_size"), true);
}

absl::StatusOr<BlockedMatrix> PackGatherBlockQuantized(const Operator& op,
                                                       const StoredMatrix& stored) {
  const Tensor& levels = stored.levels;
  const int64_t gathered = op.Int("gather_axis");
  const int64_t quantized = op.Int("quantize_axis", 1);
  if (levels.rank() != 2 || (gathered != 0 && gathered != -2) ||
      (quantized != 1 && quantized != -1))
    return Unsupported("only a matrix with gather_axis 0 and quantize_axis 1 is supported");
  const int64_t bits = op.Int("bits", 4);
  const int64_t group_size = op.Int("block_size", 128);
  if (!IsNibble(levels.dtype())) {
    return PackRows(stored, bits, levels.shape()[0], levels.shape()[1] * (bits == 4 ? 2 : 1),
                    group_size, false);
  }
  OCTET_REQUIRE(bits == 4 && group_size > 0, "bits must be 4, and block_size positive");
  std::optional<BlockedMatrix> matrix =
      PackDequantized({"DequantizeLinear", {{"axis", 1}, {"block_size", group_size}}}, stored, 1);
  OCTET_REQUIRE(matrix, "the scales ", DescribeStored(stored.scales),
                " or the zero points do not suit ", DescribeStored(levels), " in blocks of ",
                group_size, "; the file is damaged, so copy or export it again");
  return *std::move(matrix);
}

StoredMatrix StoreDequantized(const BlockedMatrix& matrix, int depth_axis) {
  const int64_t rows = matrix.rows();
  const int64_t groups = matrix.groups();
  const auto shape_of = [&](int64_t columns) {
    return depth_axis == 1 ? Shape{rows, columns} : Shape{columns, rows};
  };
  const bool centered = !matrix.zero_points.defined();
  const DType dtype =
      matrix.bits == 4 ? (centered ? kInt4 : kUint4) : (centered ? DType::kInt8 : DType::kUint8);
  StoredMatrix stored{ZeroedLevels(dtype, shape_of(matrix.depth)),
                      Tensor::Uninitialized(DType::kFloat32, shape_of(groups))};
  CopyLevels(matrix.levels.data<uint8_t>(), {groups * matrix.group_size(), 1},
             stored.levels.data<uint8_t>(), DenseSteps(rows, matrix.depth, depth_axis), rows,
             matrix.depth, matrix.bits, SignBit(dtype));
  if (matrix.zero_points.dtype() == DType::kUint8)
    stored.zero_points = ZeroedLevels(dtype, shape_of(groups));
  const Steps steps = DenseSteps(rows, groups, depth_axis);
  for (int64_t i = 0; i < rows * groups; ++i) {
    const int64_t target = i / groups * steps.row + i % groups * steps.column;
    stored.scales.data<float>()[target] = matrix.scales.data<float>()[i];
    if (stored.zero_points.defined()) {
      SetLevel(stored.zero_points.data<uint8_t>(), matrix.bits, target,
               matrix.zero_points.data<uint8_t>()[i]);
    }
  }
  if (Tensor halves = Cast(stored.scales, DType::kFloat16);
      Identical(Cast(halves, DType::kFloat32), stored.scales))
    stored.scales = std::move(halves);
  return stored;
}

}  // namespace octet::internal
