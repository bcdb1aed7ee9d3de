// Convolutions as matrix products over tiles of output positions.
#include "graph/ops/conv.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/layer_support.h"

namespace octet::internal {
namespace {

// The elements of one tile's column matrix.
constexpr int64_t kTileElements = 1 << 16;

struct Tile {
  int64_t first;
  int64_t count;
};

// For each kernel tap and each output position of the tile, the offset into an input plane, or -1
// in the padding.
std::vector<int64_t> TapOffsets(const Window& window, Tile tile) {
  std::vector<int64_t> offsets;
  offsets.reserve(Product(window.kernel) * tile.count);
  const Shape strides = DenseStrides(window.output);
  Shape tap(window.rank());
  Shape position(window.rank());
  do {
    for (int axis = 0; axis < window.rank(); ++axis)
      position[axis] = tile.first / strides[axis] % window.output[axis];
    for (int64_t i = 0; i < tile.count; ++i, Advance(position, window.output)) {
      int64_t offset = 0;
      for (int axis = 0; axis < window.rank() && offset >= 0; ++axis) {
        const int64_t at = position[axis] * window.strides[axis] +
                           tap[axis] * window.dilations[axis] - window.pads_begin[axis];
        offset = at >= 0 && at < window.input[axis] ? offset * window.input[axis] + at : -1;
      }
      offsets.push_back(offset);
    }
  } while (Advance(tap, window.kernel));
  return offsets;
}

int64_t TileLength(int64_t depth) { return std::clamp<int64_t>(kTileElements / depth, 8, 1024); }

void FillWithBias(const Tensor& bias, Tensor& y) {
  const int64_t plane = Product(y.shape(), 2);
  for (int64_t i = 0; i < Product(y.shape(), 0, 2); ++i) {
    std::fill_n(y.data<float>() + i * plane, plane,
                bias.defined() ? bias.data<float>()[i % y.shape()[1]] : 0.0F);
  }
}

template <typename T, typename Sum>
void AddConvolution(const Window& window, int64_t groups, const Tensor& x, const Tensor& weights,
                    Tensor& y) {
  if (weights.size() == 0 || x.size() == 0) return;
  const int64_t channels = weights.shape()[1];
  const int64_t filters = weights.shape()[0] / groups;
  const int64_t depth = Product(weights.shape(), 1);
  const int64_t plane = Product(window.input);
  const int64_t positions = Product(window.output);
  const int64_t length = TileLength(depth);
  const int64_t slices = x.shape()[0] * groups;
  const double cost =
      static_cast<double>(depth * length) * (1 + 0.1 * static_cast<double>(filters));
  ParallelFor(CeilDiv(positions, length) * slices, cost, [&](int64_t begin, int64_t end, int) {
    std::vector<T> columns(depth * length);
    std::vector<int64_t> offsets;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slice = task % slices;
      const int64_t first = task / slices * length;
      const Tile tile{first, std::min(length, positions - first)};
      if (task == begin || slice == 0) offsets = TapOffsets(window, tile);
      T* column = columns.data();
      for (int64_t c = 0; c < channels; ++c) {
        const T* source = x.data<T>() + (slice * channels + c) * plane;
        for (int64_t offset : offsets) *column++ = offset < 0 ? T{0} : source[offset];
      }
      AddProduct({filters, tile.count, depth},
                 MatrixView<T>{weights.data<T>() + slice % groups * filters * depth, depth},
                 MatrixView<T>{columns.data(), tile.count},
                 y.data<Sum>() + slice * filters * positions + first, positions);
    }
  });
}

absl::Status Conv(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWindow(op, inputs));
  FillWithBias(inputs[2], outputs[0]);
  AddConvolution<float, float>(window, op.Int("group", 1), inputs[0], inputs[1], outputs[0]);
  return absl::OkStatus();
}

absl::Status ConvInteger(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWindow(op, inputs));
  Shape per_filter(inputs[1].rank(), 1);
  per_filter[0] = inputs[1].shape()[0];
  std::ranges::fill(outputs[0].values<int32_t>(), 0);
  AddConvolution<int16_t, int32_t>(window, op.Int("group", 1),
                                   SubtractZeroPoint(inputs[0], inputs[2], {}),
                                   SubtractZeroPoint(inputs[1], inputs[3], per_filter), outputs[0]);
  return absl::OkStatus();
}

// Adds a column matrix to `count` consecutive planes.
template <typename T>
void AddColumns(const T* columns, const std::vector<int64_t>& offsets, int64_t count, int64_t plane,
                T* planes) {
  for (int64_t c = 0; c < count; ++c, planes += plane) {
    for (int64_t offset : offsets) {
      if (offset >= 0) planes[offset] += *columns;
      ++columns;
    }
  }
}

absl::Status ConvTranspose(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(Window window, ParseConvWindow(op, inputs));
  std::swap(window.input, window.output);  // Now that of the convolution which is transposed.
  const Tensor& weights = inputs[1];
  FillWithBias(inputs[2], outputs[0]);
  if (weights.size() == 0) return absl::OkStatus();
  const int64_t groups = op.Int("group", 1);
  const int64_t channels = weights.shape()[0] / groups;
  const int64_t filters = weights.shape()[1];
  const int64_t rows = Product(weights.shape(), 1);
  const int64_t plane = Product(window.input);
  const int64_t positions = Product(window.output);
  const int64_t length = TileLength(rows);
  std::vector<float> columns(rows * length);
  for (int64_t first = 0; first < positions; first += length) {
    const int64_t count = std::min(length, positions - first);
    const std::vector<int64_t> offsets = TapOffsets(window, {first, count});
    for (int64_t slice = 0; slice < inputs[0].shape()[0] * groups; ++slice) {
      std::fill_n(columns.begin(), rows * count, 0.0F);
      AddProduct({rows, count, channels},
                 {weights.data<float>() + slice % groups * channels * rows, rows, true},
                 {inputs[0].data<float>() + slice * channels * positions + first, positions},
                 columns.data(), count);
      AddColumns(columns.data(), offsets, filters, plane,
                 outputs[0].data<float>() + slice * filters * plane);
    }
  }
  return absl::OkStatus();
}

absl::Status Col2Im(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseCol2ImWindow(op, inputs));
  const Tensor columns = Cast(inputs[0], DType::kFloat64);
  Tensor sums(DType::kFloat64, outputs[0].shape());
  const std::vector<int64_t> offsets = TapOffsets(window, {0, Product(window.output)});
  AddColumns(columns.data<double>(), offsets, Product(sums.shape(), 0, 2), Product(window.input),
             sums.data<double>());
  CastInto(sums, outputs[0]);
  return absl::OkStatus();
}

// Multilinear interpolation at `point`, from `axis` on, with zeros outside the plane.
float SampleLinear(const float* plane, const Shape& extents, const std::vector<float>& point,
                   size_t axis = 0, int64_t offset = 0) {
  if (axis == extents.size()) return plane[offset];
  if (!(point[axis] > -1 && point[axis] < static_cast<float>(extents[axis]))) return 0;
  const auto low = static_cast<int64_t>(std::floor(point[axis]));
  float sum = 0;
  for (int64_t i = std::max<int64_t>(low, 0); i < std::min(low + 2, extents[axis]); ++i) {
    const float weight = 1 - std::abs(point[axis] - static_cast<float>(i));
    sum += weight * SampleLinear(plane, extents, point, axis + 1, offset * extents[axis] + i);
  }
  return sum;
}

// Samples every channel of one image at each displaced tap of output position `index`.
void DeformedColumn(const Window& window, int64_t offset_groups, Inputs inputs, int64_t image,
                    int64_t index, float* column) {
  const int64_t channels = inputs[0].shape()[1];
  const int64_t taps = Product(window.kernel);
  const int64_t positions = Product(window.output);
  const Shape strides = DenseStrides(window.output);
  std::vector<float> point(window.rank());
  Shape tap(window.rank());
  for (int64_t c = 0; c < channels; ++c) {
    const float* plane = inputs[0].data<float>() + (image * channels + c) * Product(window.input);
    int64_t row = (image * offset_groups + c / (channels / offset_groups)) * taps;
    do {
      for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t at = index / strides[axis] % window.output[axis] * window.strides[axis] +
                           tap[axis] * window.dilations[axis] - window.pads_begin[axis];
        point[axis] = static_cast<float>(at) +
                      inputs[2].data<float>()[(row * window.rank() + axis) * positions + index];
      }
      const float mask = inputs[4].defined() ? inputs[4].data<float>()[row * positions + index] : 1;
      *column++ = mask * SampleLinear(plane, window.input, point);
      ++row;
    } while (Advance(tap, window.kernel));
  }
}

absl::Status DeformConv(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWindow(op, inputs));
  FillWithBias(inputs[3], outputs[0]);
  const int64_t groups = op.Int("group", 1);
  const int64_t offset_groups = op.Int("offset_group", 1);
  const int64_t filters = inputs[1].shape()[0] / groups;
  const int64_t depth = Product(inputs[1].shape(), 1);
  const int64_t positions = Product(window.output);
  const int64_t length = TileLength(depth * groups);
  std::vector<float> columns(length * groups * depth);
  for (int64_t image = 0; image < inputs[0].shape()[0]; ++image) {
    for (int64_t first = 0; first < positions; first += length) {
      const int64_t count = std::min(length, positions - first);
      for (int64_t i = 0; i < count; ++i)
        DeformedColumn(window, offset_groups, inputs, image, first + i,
                       &columns[i * groups * depth]);
      for (int64_t g = 0; g < groups; ++g) {
        AddProduct({filters, count, depth}, {inputs[1].data<float>() + g * filters * depth, depth},
                   {&columns[g * depth], groups * depth, true},
                   outputs[0].data<float>() + (image * groups + g) * filters * positions + first,
                   positions);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries ConvKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Col2Im", Col2Im},
      {"Conv", InFloat32<Conv>},
      {"ConvInteger", ConvInteger},
      {"ConvTranspose", InFloat32<ConvTranspose>},
      {"DeformConv", InFloat32<DeformConv>},
  };
  return kTable;
}

}  // namespace octet::internal
