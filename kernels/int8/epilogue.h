// From the int32 sums of a layer to its output, as conv_spec.h defines it.
#ifndef OCTET_KERNELS_INT8_EPILOGUE_H_
#define OCTET_KERNELS_INT8_EPILOGUE_H_

#include <cstdint>
#include <memory>

#include "kernels/conv_spec.h"
#include "kernels/kernel.h"
#include "kernels/micro/target.h"

namespace octet::internal {

// How a kernel cuts the output channels: each `group` of them starts a new panel.
struct PanelLayout {
  int64_t group;
  int64_t panel;
};

// A part of the output: one panel of evenly spaced pixels.
struct OutputBlock {
  int64_t pixel = 0;
  int64_t pixel_step = 1;
  int64_t channel = 0;
  int channels = 0;
  int64_t panel = 0;  // Counts through the groups.
};

class Epilogue {
 public:
  // All shapes of a layer share its constants.
  Epilogue(const ConvSpec& spec, const Target& target, const PanelLayout& layout,
           WeightCache& cache);

  PanelOutput At(const KernelArgs& args, const OutputBlock& block) const {
    const uint8_t* residual = nullptr;
    if (residual_size_ > 0) {
      residual = static_cast<const uint8_t*>(args.inputs[1]) + block.pixel * residual_stride_ +
                 block.channel * residual_size_;
    }
    return {.steps = &folded_->steps,
            .constants =
                folded_->lists.data<float>() + block.panel * EpilogueSteps::kLists * kWidestPanel,
            .channels = block.channels,
            .pixel_step = block.pixel_step,
            .output = static_cast<uint8_t*>(args.outputs[0]) + block.pixel * output_stride_ +
                      block.channel * output_size_,
            .output_stride = output_stride_,
            .output_step = block.pixel_step * output_stride_,
            .residual = residual,
            .residual_stride = residual_stride_,
            .residual_step = block.pixel_step * residual_stride_,
            // If any were left out, all would be zeroed first, which is slow.
            .pixel_scales = nullptr,
            .pixel_zero_points = nullptr,
            .weight_sums = nullptr};
  }

  struct Folded {
    ConvSpec source;
    EpilogueSteps steps;
    Tensor lists;  // [panel][EpilogueSteps::List][kWidestPanel]
  };

 private:
  std::shared_ptr<const Folded> folded_;
  // In bytes: of an element, and from one pixel to the next.
  int64_t output_size_;
  int64_t output_stride_;
  int64_t residual_size_;
  int64_t residual_stride_;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_INT8_EPILOGUE_H_
