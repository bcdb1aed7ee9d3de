#include "kernels/selection/densify.h"

#include "kernels/selection/chain.h"
#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

// Makes `format` dense, and returns what it was; undefined if there was nothing to change.
Format Densify(Format& format, const Shape& order) {
  if (!format.defined() || format.IsDense(order)) return {};
  Format strided = format;
  format.strides = Format::Dense(format.dtype, format.shape, order).strides;
  return strided;
}

}  // namespace

KernelOr MakeDensified(const std::vector<Format*>& inputs, size_t input_count, Format& output,
                       const Shape& order, const KernelContext& context,
                       const std::function<KernelOr()>& make) {
  const Format strided_output = Densify(output, order);
  std::vector<Format> strided(input_count);
  bool copies = strided_output.defined();
  for (size_t i = 0; i < inputs.size(); ++i) {
    strided[i] = Densify(*inputs[i], order);
    copies = copies || strided[i].defined();
  }
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> inner, make());
  if (inner == nullptr || !copies) return inner;

  auto chain = std::make_unique<KernelChain>(inner->name() + "+copy");
  std::vector<KernelChain::Place> places;
  for (size_t i = 0; i < input_count; ++i) {
    places.push_back(strided[i].defined() ? chain->Stage(*inputs[i]) : KernelChain::Input(i));
    if (!strided[i].defined()) continue;
    OCTET_ASSIGN_OR_RETURN(auto copy, MakeKernel(CopySpec{strided[i], *inputs[i]}, context));
    chain->Append(std::move(copy), {KernelChain::Input(i)}, places[i]);
  }
  const auto result = strided_output.defined() ? chain->Stage(output) : KernelChain::Output();
  chain->Append(std::move(inner), places, result);
  if (strided_output.defined()) {
    OCTET_ASSIGN_OR_RETURN(auto copy, MakeKernel(CopySpec{output, strided_output}, context));
    chain->Append(std::move(copy), {result}, KernelChain::Output());
  }
  return chain;
}

}  // namespace octet::internal
