#include "kernels/transformer/rotary.h"

#include "kernels/parallel.h"
#include "kernels/transformer/targets.h"

namespace octet::internal {
namespace {

class Rotary : public Kernel {
 public:
  Rotary(RotarySpec spec, const TransformerLoops& loops)
      : spec_(std::move(spec)), loops_(loops), length_(spec_.input.shape[2]) {}

  std::string name() const override { return absl::StrCat(loops_.rows->name, ":rotary"); }

  absl::Status Run(const KernelArgs& args) const override {
    const Shape& shape = spec_.input.shape;
    const int64_t tokens = shape[0] * length_;
    for (int64_t token = 0; spec_.positions.defined() && token < tokens; ++token) {
      const int64_t position = Position(args, token);
      OCTET_REQUIRE(position >= 0 && position < spec_.cosines.shape[0], "position ", position,
                    " is outside the cache of ", spec_.cosines.shape[0]);
    }
    ParallelFor(tokens, 0.2 * static_cast<double>(shape[1] * shape[3]),
                [&](int64_t begin, int64_t end, int) {
                  for (int64_t token = begin; token < end; ++token) Turn(args, token);
                });
    return absl::OkStatus();
  }

 private:
  int64_t Offset(const Format& format, int length_axis, int64_t token) const {
    return token / length_ * format.strides[0] + token % length_ * format.strides[length_axis];
  }

  int64_t Position(const KernelArgs& args, int64_t token) const {
    return static_cast<const int64_t*>(args.inputs[3])[Offset(spec_.positions, 1, token)];
  }

  const float* Angles(const KernelArgs& args, int input, const Format& format,
                      int64_t token) const {
    return static_cast<const float*>(args.inputs[input]) +
           (spec_.positions.defined() ? Position(args, token) * format.strides[0]
                                      : Offset(format, 1, token));
  }

  void Turn(const KernelArgs& args, int64_t token) const {
    const Block<const float> from{
        static_cast<const float*>(args.inputs[0]) + Offset(spec_.input, 2, token),
        spec_.input.strides[1]};
    const Block<float> to{static_cast<float*>(args.outputs[0]) + Offset(spec_.output, 2, token),
                          spec_.output.strides[1]};
    const Extent extent{spec_.input.shape[1], spec_.input.shape[3]};
    if (2 * spec_.pairs < extent.width) loops_.rows->move(sizeof(float), from, to, extent);
    loops_.rotate({from, to, extent.rows, spec_.pairs, spec_.interleaved,
                   Angles(args, 1, spec_.cosines, token), Angles(args, 2, spec_.sines, token),
                   spec_.cosines.shape.back() - spec_.pairs});
  }

  RotarySpec spec_;
  const TransformerLoops& loops_;
  int64_t length_;
};

}  // namespace

std::unique_ptr<Kernel> MakeRotary(const RotarySpec& spec, const KernelContext& context) {
  const TransformerLoops* const loops = TransformerLoopsOf(context.isa);
  return loops != nullptr ? std::make_unique<Rotary>(spec, *loops) : nullptr;
}

}  // namespace octet::internal
