// Convolutions as matrix products over tiles of output positions.
#include "graph/ops/conv.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/gemm.h"
#include "kernels/portable/layer_support.h"
#include "kernels/portable/sampler.h"

namespace octet::internal {
namespace {

// The elements of one tile's column matrix.
constexpr int64_t kTileElements = 1 << 16;

struct Tile {
  int64_t first;
  int64_t count;
};

// Elements of one plane's column matrix that come from one line of that plane.
struct ColumnRun {
  int64_t column;
  int64_t pixel;  // The next ones are the window's last stride apart.
  int64_t count;
};

// The matrix has a row for each kernel tap, and a column for each output position of the tile. What
// no run covers lies in the padding.
std::vector<ColumnRun> FindColumnRuns(const Window& window, Tile tile) {
  const int last = window.rank() - 1;
  const int64_t step = window.strides[last];
  const Shape strides = DenseStrides(window.output);
  std::vector<ColumnRun> runs;
  Shape position(window.rank());
  Shape tap(window.rank());
  for (int64_t done = 0, length = 0; done < tile.count; done += length) {
    for (int axis = 0; axis <= last; ++axis)
      position[axis] = (tile.first + done) / strides[axis] % window.output[axis];
    length = std::min(window.output[last] - position[last], tile.count - done);
    const auto at = [&](int axis) {
      return position[axis] * window.strides[axis] + tap[axis] * window.dilations[axis] -
             window.pads_begin[axis];
    };
    int64_t column = done;
    do {
      int64_t line = 0;
      for (int axis = 0; axis < last && line >= 0; ++axis)
        line = at(axis) >= 0 && at(axis) < window.input[axis] ? line * window.input[axis] + at(axis)
                                                              : -1;
      const auto steps_to = [&](int64_t pixel) {
        return std::min(CeilDiv(std::max<int64_t>(pixel - at(last), 0), step), length);
      };
      const int64_t skipped = steps_to(0);
      const int64_t count = steps_to(window.input[last]) - skipped;
      if (line >= 0 && count > 0)
        runs.push_back(
            {column + skipped, line * window.input[last] + at(last) + skipped * step, count});
      column += tile.count;
    } while (Advance(tap, window.kernel));
  }
  return runs;
}

int64_t TileLength(int64_t depth) { return std::clamp<int64_t>(kTileElements / depth, 8, 1024); }

template <typename Real>
void FillWithBias(const Tensor& bias, Tensor& y) {
  const int64_t plane = Product(y.shape(), 2);
  for (int64_t i = 0; i < Product(y.shape(), 0, 2); ++i)
    std::fill_n(y.data<Real>() + i * plane, plane,
                bias.defined() ? bias.data<Real>()[i % y.shape()[1]] : 0);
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
    std::vector<ColumnRun> runs;
    const int64_t step = window.strides.back();
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slice = task % slices;
      const int64_t first = task / slices * length;
      const Tile tile{first, std::min(length, positions - first)};
      if (task == begin || slice == 0) {
        runs = FindColumnRuns(window, tile);
        std::ranges::fill(columns, 0);
      }
      for (int64_t c = 0; c < channels; ++c) {
        const T* source = x.data<T>() + (slice * channels + c) * plane;
        T* target = &columns[c * (depth / channels) * tile.count];
        for (const ColumnRun& run : runs) {
          for (int64_t i = 0; i < run.count; ++i)
            target[run.column + i] = source[run.pixel + i * step];
        }
      }
      AddProduct({filters, tile.count, depth},
                 MatrixView<T>{weights.data<T>() + slice % groups * filters * depth, depth},
                 MatrixView<T>{columns.data(), tile.count},
                 y.data<Sum>() + slice * filters * positions + first, positions);
    }
  });
}

template <typename Real>
absl::Status Conv(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWindow(op, inputs));
  FillWithBias<Real>(inputs[2], outputs[0]);
  AddConvolution<Real, Real>(window, op.Int("group", 1), inputs[0], inputs[1], outputs[0]);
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

// Adds the column matrices of a tile to `count` consecutive planes.
template <typename T>
void AddColumns(const T* columns, const Window& window, Tile tile,
                const std::vector<ColumnRun>& runs, int64_t count, T* planes) {
  Vectorized([=, &runs, step = window.strides.back(), plane = Product(window.input),
              matrix = Product(window.kernel) * tile.count] {
    for (int64_t c = 0; c < count; ++c) {
      for (const ColumnRun run : runs) {
        const T* from = columns + c * matrix + run.column;
        T* to = planes + c * plane + run.pixel;
        const auto add = [&](int64_t stride) {
#pragma omp simd
          for (int64_t i = 0; i < run.count; ++i)
            to[i * stride] = AddValues{}(to[i * stride], from[i]);
        };
        step == 1 ? add(1) : add(step);
      }
    }
  });
}

template <typename Real>
absl::Status ConvTranspose(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(Window window, ParseConvWindow(op, inputs));
  std::swap(window.input, window.output);  // Now that of the convolution which is transposed.
  const Tensor& weights = inputs[1];
  FillWithBias<Real>(inputs[2], outputs[0]);
  if (weights.size() == 0) return absl::OkStatus();
  const int64_t groups = op.Int("group", 1);
  const int64_t channels = weights.shape()[0] / groups;
  const int64_t filters = weights.shape()[1];
  const int64_t rows = Product(weights.shape(), 1);
  const int64_t plane = Product(window.input);
  const int64_t positions = Product(window.output);
  const int64_t length = TileLength(rows);
  std::vector<Real> columns(rows * length);
  for (int64_t first = 0; first < positions; first += length) {
    const int64_t count = std::min(length, positions - first);
    const std::vector<ColumnRun> runs = FindColumnRuns(window, {first, count});
    for (int64_t slice = 0; slice < inputs[0].shape()[0] * groups; ++slice) {
      std::fill_n(columns.begin(), rows * count, Real{0});
      AddProduct({rows, count, channels},
                 {weights.data<Real>() + slice % groups * channels * rows, rows, true},
                 {inputs[0].data<Real>() + slice * channels * positions + first, positions},
                 columns.data(), count);
      AddColumns(columns.data(), window, {first, count}, runs, filters,
                 outputs[0].data<Real>() + slice * filters * plane);
    }
  }
  return absl::OkStatus();
}

absl::Status Col2Im(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseCol2ImWindow(op, inputs));
  const Tensor columns = ToComputeType(inputs[0]);
  const Tile all{0, Product(window.output)};
  ComputeAs(columns.dtype(), outputs[0], [&](Tensor& y) {
    std::memset(y.data(), 0, y.bytes());
    VisitComputeType(y.dtype(), [&]<typename T>(T) {
      AddColumns(columns.data<T>(), window, all, FindColumnRuns(window, all),
                 Product(y.shape(), 0, 2), y.data<T>());
    });
  });
  return absl::OkStatus();
}

// Fills the column matrix of a tile with the samples of one image at each displaced tap.
template <typename Real>
void DeformColumns(const Window& window, int64_t offset_groups, Inputs inputs, int64_t image,
                   Tile tile, Real* columns) {
  const int64_t channels = inputs[0].shape()[1] / offset_groups;
  const int64_t taps = Product(window.kernel);
  const int64_t positions = Product(window.output);
  const Shape strides = DenseStrides(window.output);
  const int rank = window.rank();
  PlaneSampler<Real> sampler({GridSampling::kLinear, GridSampling::kZeros}, window.input);
  std::vector<Real> starts(rank * tile.count);
  for (int axis = 0; axis < rank; ++axis) {
    for (int64_t i = 0; i < tile.count; ++i) {
      starts[axis * tile.count + i] = static_cast<Real>(
          (tile.first + i) / strides[axis] % window.output[axis] * window.strides[axis] -
          window.pads_begin[axis]);
    }
  }
  std::vector<Real> points(starts.size());
  Shape tap(rank);
  for (int64_t index = 0; index < offset_groups * taps; ++index, Advance(tap, window.kernel)) {
    const int64_t row = image * offset_groups * taps + index;
    for (int axis = 0; axis < rank; ++axis) {
      const Real* shifts = inputs[2].data<Real>() + (row * rank + axis) * positions + tile.first;
      const auto reach = static_cast<Real>(tap[axis] * window.dilations[axis]);
      for (int64_t i = 0; i < tile.count; ++i)
        points[axis * tile.count + i] = starts[axis * tile.count + i] + reach + shifts[i];
    }
    sampler.Place(points, inputs[4].defined()
                              ? inputs[4].data<Real>() + row * positions + tile.first
                              : nullptr);
    sampler.Sample(inputs[0].data<Real>() + row / taps * channels * Product(window.input), channels,
                   columns + (index / taps * channels * taps + index % taps) * tile.count,
                   taps * tile.count);
  }
}

template <typename Real>
absl::Status DeformConv(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Window window, ParseConvWindow(op, inputs));
  FillWithBias<Real>(inputs[3], outputs[0]);
  if (inputs[0].size() == 0 || inputs[1].size() == 0) return absl::OkStatus();
  const int64_t groups = op.Int("group", 1);
  const int64_t filters = inputs[1].shape()[0] / groups;
  const int64_t depth = Product(inputs[1].shape(), 1);
  const int64_t positions = Product(window.output);
  const int64_t length = RoundUp(TileLength(depth * groups), 16);
  std::vector<Real> columns(length * groups * depth);
  for (int64_t image = 0; image < inputs[0].shape()[0]; ++image) {
    for (int64_t first = 0; first < positions; first += length) {
      const int64_t count = std::min(length, positions - first);
      DeformColumns(window, op.Int("offset_group", 1), inputs, image, {first, count},
                    columns.data());
      for (int64_t g = 0; g < groups; ++g) {
        AddProduct({filters, count, depth}, {inputs[1].data<Real>() + g * filters * depth, depth},
                   {&columns[g * depth * count], count},
                   outputs[0].data<Real>() + (image * groups + g) * filters * positions + first,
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
      {"Conv", InReal<Conv<float>, Conv<double>>},
      {"ConvInteger", ConvInteger},
      {"ConvTranspose", InReal<ConvTranspose<float>, ConvTranspose<double>>},
      {"DeformConv", InReal<DeformConv<float>, DeformConv<double>>},
  };
  return kTable;
}

}  // namespace octet::internal
