// A kernel made of others, which hand values on through scratch memory.
#ifndef OCTET_KERNELS_SELECTION_CHAIN_H_
#define OCTET_KERNELS_SELECTION_CHAIN_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/conv_spec.h"
#include "kernels/kernel.h"

namespace octet::internal {

// Makes the kernel that a chain is built around; null if it declines.
using ConvMaker = absl::FunctionRef<KernelOr(const ConvSpec&)>;

class KernelChain final : public Kernel {
 public:
  // Where an operand of a step lies.
  struct Place {
    enum Kind { kAbsent, kInput, kOutput, kScratch, kConstant };
    Kind kind = kAbsent;
    size_t index = 0;
  };

  explicit KernelChain(std::string name) : name_(std::move(name)) {}

  // The chain's own operands.
  static Place Input(size_t index) { return {Place::kInput, index}; }
  static std::vector<Place> InputsOf(const ConvSpec& spec);
  static Place Output() { return {Place::kOutput}; }

  // Room for a dense value.
  Place Stage(const Format& format);
  Place Constant(std::vector<float> values);

  // Steps run in the order of these calls. Each has up to four inputs.
  void Append(std::unique_ptr<Kernel> kernel, std::vector<Place> inputs, Place output);

  absl::Status Run(const KernelArgs& args) const override;
  std::string name() const override { return name_; }
  size_t scratch_bytes() const override { return staged_bytes_ + shared_bytes_; }

 private:
  struct Step {
    std::unique_ptr<Kernel> kernel;
    std::vector<Place> inputs;
    Place output;
  };

  const void* Address(Place place, const KernelArgs& args) const;

  std::string name_;
  std::vector<Step> steps_;
  std::vector<std::vector<float>> constants_;
  size_t staged_bytes_ = 0;
  size_t shared_bytes_ = 0;  // The steps' own scratch memory, which follows the staged values.
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_SELECTION_CHAIN_H_
