#include "graph/ops/signal.h"

#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

constexpr int64_t kMaxLength = 1 << 26;

absl::StatusOr<int64_t> ReadCount(const Tensor& tensor, std::string_view name, int64_t least,
                                  int64_t fallback = 0) {
  OCTET_REQUIRE(!tensor.defined() || tensor.size() == 1, name, " must be a scalar");
  const int64_t count = tensor.defined() ? ToInts(tensor)[0] : fallback;
  OCTET_REQUIRE(count >= least && count <= kMaxLength, name, " is ", count, ", outside ", least,
                " to ", kMaxLength);
  return count;
}

absl::Status RequireSignal(Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2));
  const int64_t parts = inputs[0].shape().back();
  OCTET_REQUIRE(parts == 1 || parts == 2, "the last axis of ", Describe(inputs[0]),
                " must be 1 for a real signal or 2 for a complex one");
  return absl::OkStatus();
}

absl::Status InferDft(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Dft dft, ParseDft(op, inputs));
  Shape shape = inputs[0].shape();
  shape[dft.axis] = dft.onesided && !dft.inverse ? dft.length / 2 + 1 : dft.length;
  shape.back() = dft.onesided && dft.inverse ? 1 : 2;
  return SetOutputs(outputs, {Placeholder(inputs[0].dtype(), shape)});
}

absl::Status InferStft(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const Stft stft, ParseStft(inputs));
  const int64_t bins = op.Int("onesided", 1) != 0 ? stft.length / 2 + 1 : stft.length;
  return SetOutputs(outputs,
                    {Placeholder(inputs[0].dtype(), {inputs[0].shape()[0], stft.frames, bins, 2})});
}

absl::Status SetGeneratedOutput(const Operator& op, const Shape& shape, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const DType dtype,
                         ParseTypeAttribute(op, "output_datatype", DType::kFloat32));
  return SetOutputs(outputs, {Placeholder(dtype, shape)});
}

absl::Status InferWindow(const Operator& op, Inputs inputs, Outputs outputs) {
  OCTET_ASSIGN_OR_RETURN(const int64_t size, ReadCount(inputs[0], "size", 0));
  return SetGeneratedOutput(op, {size}, outputs);
}

absl::Status InferMelWeightMatrix(const Operator& op, Inputs inputs, Outputs outputs) {
  for (const Tensor& input : inputs)
    OCTET_REQUIRE(input.size() == 1, "each input must be a scalar");
  OCTET_ASSIGN_OR_RETURN(const int64_t bands, ReadCount(inputs[0], "num_mel_bins", 0));
  OCTET_ASSIGN_OR_RETURN(const int64_t length, ReadCount(inputs[1], "dft_length", 1));
  return SetGeneratedOutput(op, {length / 2 + 1, bands}, outputs);
}

}  // namespace

absl::StatusOr<Dft> ParseDft(const Operator& op, Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireSignal(inputs));
  const Tensor& x = inputs[0];
  Dft dft{.inverse = op.Int("inverse") != 0, .onesided = op.Int("onesided") != 0};
  OCTET_ASSIGN_OR_RETURN(const int64_t axis, ReadCount(inputs[2], "axis", -x.rank(), -2));
  OCTET_ASSIGN_OR_RETURN(dft.axis, NormalizeAxis(axis, x.rank()));
  OCTET_REQUIRE(dft.axis != x.rank() - 1,
                "the last axis holds the parts of a number, not a signal");
  const int64_t extent = x.shape()[dft.axis];
  OCTET_ASSIGN_OR_RETURN(
      dft.length,
      ReadCount(inputs[1], "dft_length", 1, dft.inverse && dft.onesided ? 2 * extent - 2 : extent));
  return dft;
}

absl::StatusOr<Stft> ParseStft(Inputs inputs) {
  OCTET_RETURN_IF_ERROR(RequireFloats(inputs, 2));
  // PyTorch leaves out the last axis of a real signal.
  if (inputs[0].rank() > 2) {
    OCTET_RETURN_IF_ERROR(RequireSignal(inputs));
    OCTET_RETURN_IF_ERROR(RequireRank(inputs[0], 3, "the signal"));
  }
  const int64_t samples = inputs[0].shape()[1];
  Stft stft;
  OCTET_ASSIGN_OR_RETURN(stft.step, ReadCount(inputs[1], "frame_step", 1));
  OCTET_ASSIGN_OR_RETURN(stft.length, ReadCount(inputs[3], "frame_length", 1,
                                                inputs[2].defined() ? inputs[2].size() : samples));
  OCTET_RETURN_IF_ERROR(RequireShape(inputs[2], {stft.length}, "the window"));
  OCTET_REQUIRE(stft.length <= samples, "a frame of ", stft.length,
                " is longer than the signal of ", samples, "; use a longer input");
  stft.frames = (samples - stft.length) / stft.step + 1;
  return stft;
}

Definitions SignalDefinitions() {
  static constexpr std::string_view kWindowAttributes = "output_datatype:int periodic:int";
  static constexpr OpDefinition kTable[] = {
      {"BlackmanWindow", 1, 1, 1, InferWindow, kWindowAttributes, 0b1},
      {"DFT", 1, 3, 1, InferDft, "inverse:int onesided:int", 0b110},
      {"HammingWindow", 1, 1, 1, InferWindow,
       "alpha:float beta:float output_datatype:int periodic:int", 0b1},
      {"HannWindow", 1, 1, 1, InferWindow, kWindowAttributes, 0b1},
      {"MelWeightMatrix", 5, 5, 1, InferMelWeightMatrix, "output_datatype:int", 0b11},
      {"STFT", 2, 4, 1, InferStft, "onesided:int", 0b1010},
  };
  return kTable;
}

}  // namespace octet::internal
