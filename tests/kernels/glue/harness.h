// Strided operands for the kernels' property tests, and running a kernel in every configuration.
#ifndef OCTET_TESTS_KERNELS_GLUE_HARNESS_H_
#define OCTET_TESTS_KERNELS_GLUE_HARNESS_H_

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/selection/selection.h"

namespace octet::internal {

// Seeded choices.
class Dice {
 public:
  explicit Dice(int seed) : random_(seed) {}

  int64_t Int(int64_t low, int64_t high);
  float Real(float low, float high);
  bool Chance(float probability) { return Real(0, 1) < probability; }
  int64_t OneOf(const Shape& values) { return values[Int(0, std::ssize(values) - 1)]; }

  // Per tensor, or with `channels` entries.
  Quantization Levels(int64_t channels, int axis, bool with_offset);
  // Makes `format` float32 or quantized uint8, per tensor or along `axis`.
  Format Encoded(Format format, int axis, bool is_output);
  // Any order of axes, with gaps and steps; an input may also be reversed or broadcast.
  Format Layout(DType dtype, const Shape& shape, bool is_output);
  // Channels-last in either encoding, at times as a part of a wider tensor.
  Format Image(const Shape& shape, bool is_output);

 private:
  std::mt19937 random_;
};

void ForEachIndex(const Shape& shape, const std::function<void(const Shape&)>& body);

// Memory for a format. An input ends where its contract lets a kernel stop reading.
class Operand {
 public:
  Operand() = default;
  // Floats in [-range, range], or any bytes.
  static Operand Input(const Format& format, Dice& dice, float range = 4);
  static Operand Output(const Format& format);

  const Format& format() const { return format_; }
  const void* data() const { return bytes_.empty() ? nullptr : &bytes_[origin_]; }
  void* data() { return bytes_.empty() ? nullptr : &bytes_[origin_]; }
  std::vector<uint8_t>& bytes() { return bytes_; }

  // Quantizes by a channel that is not an axis.
  void Quantize(const Quantization& levels, std::function<int64_t(const Shape&)> channel_of);

  uint64_t BitsAt(const Shape& index) const;
  float RealAt(const Shape& index) const;
  void SetFloat(const Shape& index, float value);

  // Whether each element stores expected(index) to within `tolerance`, relative above 1. A level
  // must be the rounding of such a value; with a tolerance of 0, exactly ONNX's.
  testing::AssertionResult Holds(const std::function<double(const Shape&)>& expected,
                                 double tolerance) const;
  // Whether the bytes of an output that belong to no element are as they were made.
  bool GuardsIntact() const;

 private:
  Operand(const Format& format, int64_t bytes_before, int64_t bytes_after);
  int64_t PositionOf(const Shape& index) const;
  int64_t ChannelOf(const Shape& index) const;

  Format format_;
  std::vector<uint8_t> bytes_;
  int64_t origin_ = 0;
  std::function<int64_t(const Shape&)> channel_of_;
};

using KernelMaker = std::function<KernelOr(const KernelContext&)>;

// Runs a kernel with 1 and with 3 threads. Expects its name, intact guards and equal outputs.
std::vector<Operand> RunOnAnyThreads(const KernelMaker& make, Isa isa, const std::string& name,
                                     const std::vector<const Operand*>& inputs,
                                     const std::vector<Format>& outputs);

// Does that on every target that runs here, and expects the same bits of all.
std::vector<Operand> RunOnAllTargets(const KernelMaker& make,
                                     const std::function<std::string(Isa)>& name,
                                     const std::vector<const Operand*>& inputs,
                                     const std::vector<Format>& outputs);

// Passes the outputs of the portable loops, and those of the targets, to `check`.
void CheckKernel(const KernelMaker& make, const std::string& variant,
                 const std::vector<const Operand*>& inputs, const std::vector<Format>& outputs,
                 const std::function<void(const std::vector<Operand>&)>& check);

template <typename Spec>
auto KernelOf(const Spec& spec) {
  return [&spec](const KernelContext& context) { return MakeKernel(spec, context); };
}

}  // namespace octet::internal

#endif  // OCTET_TESTS_KERNELS_GLUE_HARNESS_H_
