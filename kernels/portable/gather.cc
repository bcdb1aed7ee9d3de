// Every operator here checks its indices and turns them into offsets, then moves slices.
#include <atomic>
#include <cstring>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/element_types.h"
#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// Runs of `length` elements in the data, in the order of the gathered output or of the updates.
struct Slices {
  std::vector<int64_t> offsets;
  int64_t length;
};
using SliceFinder = absl::StatusOr<Slices> (*)(const Operator& op, Inputs inputs);

// Checks `indices`, which cycle through `extents`, and counts negative ones from the end.
absl::StatusOr<std::vector<int64_t>> ReadIndices(const Tensor& indices, const Shape& extents) {
  std::vector<int64_t> values = ToInts(indices);
  size_t axis = 0;
  for (int64_t& index : values) {
    const int64_t extent = extents[axis];
    OCTET_REQUIRE(index >= -extent && index < extent, "index ", index,
                  " is out of range for an axis of ", extent, " elements");
    if (index < 0) index += extent;
    if (++axis == extents.size()) axis = 0;
  }
  return values;
}

absl::StatusOr<Slices> FindElements(const Operator& op, Inputs inputs) {
  const Shape& data = inputs[0].shape();
  const Shape& shape = inputs[1].shape();
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), inputs[0].rank()));
  OCTET_ASSIGN_OR_RETURN(std::vector<int64_t> offsets, ReadIndices(inputs[1], {data[axis]}));
  Shape strides = DenseStrides(data);
  const int64_t stride = std::exchange(strides[axis], 0);
  ForEachRun(shape, {DenseStrides(shape), strides}, 1, [&](const StridedRun& run) {
    int64_t* offset = offsets.data() + run.offset[0];
    for (int64_t i = 0; i < run.count; ++i)
      offset[i] = offset[i] * stride + run.offset[1] + i * run.step[1];
  });
  return Slices{std::move(offsets), 1};
}

absl::StatusOr<Slices> FindTuples(const Operator& op, Inputs inputs) {
  const Shape& data = inputs[0].shape();
  const Shape& shape = inputs[1].shape();
  const int64_t batch = op.Int("batch_dims");
  const int64_t depth = shape.back();
  const Shape extents(data.begin() + batch, data.begin() + batch + depth);
  OCTET_ASSIGN_OR_RETURN(const std::vector<int64_t> indices, ReadIndices(inputs[1], extents));
  const int64_t per_sample = Product(shape, batch, shape.size() - 1);
  Slices slices{{}, Product(data, batch + depth)};
  if (slices.length > 0) slices.offsets.resize(Product(shape, 0, shape.size() - 1));
  for (int64_t tuple = 0; tuple < std::ssize(slices.offsets); ++tuple) {
    int64_t slice = tuple / per_sample;
    for (int64_t i = 0; i < depth; ++i) slice = slice * extents[i] + indices[tuple * depth + i];
    slices.offsets[tuple] = slice * slices.length;
  }
  return slices;
}

absl::StatusOr<Slices> FindReversed(const Operator& op, Inputs inputs) {
  const Shape& shape = inputs[0].shape();
  const bool time_major = op.Int("time_axis") == 0;
  const int64_t steps = shape[time_major ? 0 : 1];
  const std::vector<int64_t> lengths = ToInts(inputs[1]);
  Slices slices{std::vector<int64_t>(shape[0] * shape[1]), Product(shape, 2)};
  for (int64_t sample = 0; sample < std::ssize(lengths); ++sample) {
    const int64_t length = lengths[sample];
    OCTET_REQUIRE(length >= 0 && length <= steps, "sequence length ", length,
                  " is not between 0 and ", steps);
    const auto slice = [&](int64_t step) {
      return time_major ? step * shape[1] + sample : sample * steps + step;
    };
    for (int64_t step = 0; step < steps; ++step)
      slices.offsets[slice(step)] = slice(step < length ? length - 1 - step : step) * slices.length;
  }
  return slices;
}

// Reads the slices from each of `blocks` equal parts of the data.
void ReadSlices(const Tensor& data, int64_t blocks, const Slices& slices, Tensor& y) {
  if (y.size() == 0) return;
  const int64_t count = std::ssize(slices.offsets);
  const int64_t length = slices.length;
  const int64_t block_size = data.size() / blocks;
  VisitBits(y.dtype(), [&]<typename T>(T) {
    ParallelFor(blocks * count, 1 + 0.2 * length, [&](int64_t begin, int64_t end, int) {
      const T* block = data.data<T>() + begin / count * block_size;
      for (int64_t i = begin, slice = begin % count; i < end; ++i) {
        CopySlice(block + slices.offsets[slice], y.data<T>() + i * length, length);
        if (++slice < count) continue;
        slice = 0;
        block += block_size;
      }
    });
  });
}

// Where offsets repeat, the last update wins.
void WriteSlices(const Tensor& data, const Slices& slices, const Tensor& updates, Tensor& y) {
  CopyAllBytes(data, y);
  if (updates.size() == 0) return;
  VisitBits(y.dtype(), [&]<typename T>(T) {
    for (size_t i = 0; i < slices.offsets.size(); ++i)
      CopySlice(updates.data<T>() + i * slices.length, y.data<T>() + slices.offsets[i],
                slices.length);
  });
}

template <typename T>
void ReduceSlices(std::string_view reduction, const Slices& slices, const T* update, T* y) {
  T (*combine)(T, T) = [](T a, T b) { return AddValues{}(a, b); };
  if (reduction == "mul") combine = [](T a, T b) { return MultiplyValues{}(a, b); };
  if (reduction == "max") combine = [](T a, T b) { return LargerValue{}(a, b); };
  if (reduction == "min") combine = [](T a, T b) { return SmallerValue{}(a, b); };
  for (int64_t offset : slices.offsets) {
    for (int64_t i = offset; i < offset + slices.length; ++i) y[i] = combine(y[i], *update++);
  }
}

absl::Status RunGather(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), inputs[0].rank()));
  const AxisSplit split(inputs[0].shape(), axis);
  OCTET_ASSIGN_OR_RETURN(std::vector<int64_t> offsets, ReadIndices(inputs[1], {split.extent}));
  for (int64_t& offset : offsets) offset *= split.inner;
  ReadSlices(inputs[0], split.outer, {std::move(offsets), split.inner}, outputs[0]);
  return absl::OkStatus();
}

// Checks and reads in one pass, since it has as many indices as elements.
absl::Status RunGatherElements(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& data = inputs[0];
  const Tensor indices = Cast(inputs[1], DType::kInt64);
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis"), data.rank()));
  const int64_t extent = data.shape()[axis];
  Shape strides = DenseStrides(data.shape());
  const int64_t stride = std::exchange(strides[axis], 0);
  std::atomic<bool> in_range = true;
  VisitBits(data.dtype(), [&]<typename T>(T) {
    ForEachRun(indices.shape(), {DenseStrides(indices.shape()), strides}, 1,
               [&, extent, stride](StridedRun run) {
                 const int64_t* index = indices.data<int64_t>() + run.offset[0];
                 const T* x = data.data<T>() + run.offset[1];
                 T* y = outputs[0].data<T>() + run.offset[0];
                 for (int64_t i = 0; i < run.count; ++i) {
                   const int64_t place = index[i] < 0 ? index[i] + extent : index[i];
                   if (static_cast<uint64_t>(place) >= static_cast<uint64_t>(extent))
                     return in_range.store(false);
                   y[i] = x[place * stride + i * run.step[1]];
                 }
               });
  });
  return in_range ? absl::OkStatus() : ReadIndices(indices, {extent}).status();
}

template <SliceFinder kFind>
absl::Status GatherWith(const Operator& op, Inputs inputs, Outputs outputs) {
  if (outputs[0].size() == 0) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const Slices slices, kFind(op, inputs));
  ReadSlices(inputs[0], 1, slices, outputs[0]);
  return absl::OkStatus();
}

absl::Status RunScatter(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Slices slices, op.type == "ScatterND" ? FindTuples(op, inputs)
                                                                     : FindElements(op, inputs));
  const std::string reduction = op.String("reduction", "none");
  if (reduction == "none") {
    WriteSlices(inputs[0], slices, inputs[2], outputs[0]);
    return absl::OkStatus();
  }
  const Tensor updates = ToComputeType(inputs[2]);
  ComputeAs(updates.dtype(), outputs[0], [&](Tensor& y) {
    CastInto(inputs[0], y);
    VisitComputeType(y.dtype(), [&]<typename T>(T) {
      ReduceSlices(reduction, slices, updates.data<T>(), y.data<T>());
    });
  });
  return absl::OkStatus();
}

absl::Status RunTensorScatter(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& cache = inputs[0];
  if (cache.size() == 0) return absl::OkStatus();
  OCTET_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(op.Int("axis", -2), cache.rank()));
  const AxisSplit split(cache.shape(), axis);
  const int64_t steps = inputs[1].shape()[axis];
  const bool circular = op.String("mode") == "circular";
  std::vector<int64_t> starts = ToInts(inputs[2]);
  starts.resize(cache.shape()[0]);
  Slices slices{{}, split.inner};
  for (int64_t block = 0; block < split.outer; ++block) {
    const int64_t start = starts[block / (split.outer / std::ssize(starts))];
    OCTET_REQUIRE(start >= 0 && (circular || start <= split.extent - steps), "an update of ", steps,
                  " steps at index ", start, " does not fit a cache of ", split.extent);
    for (int64_t step = 0; step < steps; ++step)
      slices.offsets.push_back(
          (block * split.extent + (start % split.extent + step) % split.extent) * split.inner);
  }
  WriteSlices(cache, slices, inputs[1], outputs[0]);
  return absl::OkStatus();
}

}  // namespace

PortableEntries GatherKernels() {
  static constexpr PortableEntry kTable[] = {
      {"Gather", RunGather},
      {"GatherElements", RunGatherElements},
      {"GatherND", GatherWith<FindTuples>},
      {"ReverseSequence", GatherWith<FindReversed>},
      {"ScatterElements", RunScatter},
      {"ScatterND", RunScatter},
      {"TensorScatter", RunTensorScatter},
  };
  return kTable;
}

}  // namespace octet::internal
