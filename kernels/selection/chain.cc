#include "kernels/selection/chain.h"

#include <algorithm>
#include <array>

namespace octet::internal {

std::vector<KernelChain::Place> KernelChain::InputsOf(const ConvSpec& spec) {
  if (HasData(spec.weights)) return {Input(0), Input(1)};
  return {Input(0), Input(1), Input(2), Input(3)};
}

KernelChain::Place KernelChain::Stage(const Format& format) {
  const Place place{Place::kScratch, staged_bytes_};
  staged_bytes_ += RoundUp(Product(format.shape) * static_cast<int64_t>(SizeOf(format.dtype)), 64);
  return place;
}

KernelChain::Place KernelChain::Constant(std::vector<float> values) {
  constants_.push_back(std::move(values));
  return {Place::kConstant, constants_.size() - 1};
}

void KernelChain::Append(std::unique_ptr<Kernel> kernel, std::vector<Place> inputs, Place output) {
  shared_bytes_ = std::max(shared_bytes_, kernel->scratch_bytes());
  steps_.push_back({std::move(kernel), std::move(inputs), output});
}

const void* KernelChain::Address(Place place, const KernelArgs& args) const {
  switch (place.kind) {
    case Place::kAbsent:
      break;
    case Place::kInput:
      return args.inputs[place.index];
    case Place::kOutput:
      return args.outputs[0];
    case Place::kScratch:
      return args.scratch + place.index;
    case Place::kConstant:
      return constants_[place.index].data();
  }
  return nullptr;
}

absl::Status KernelChain::Run(const KernelArgs& args) const {
  for (const Step& step : steps_) {
    std::array<const void*, 4> inputs{};
    for (size_t i = 0; i < step.inputs.size(); ++i) inputs[i] = Address(step.inputs[i], args);
    void* const output = const_cast<void*>(Address(step.output, args));
    OCTET_RETURN_IF_ERROR(step.kernel->Run({inputs.data(), &output, args.scratch + staged_bytes_}));
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
