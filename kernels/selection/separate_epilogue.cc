#include "kernels/selection/separate_epilogue.h"

#include "kernels/selection/selection.h"

namespace octet::internal {
namespace {

using Place = KernelChain::Place;

// One pass over the values, which are the spec's first operand.
struct Pass {
  ElementwiseSpec spec;
  const std::vector<float>* per_channel = nullptr;  // The second operand, if not the residual.
};

std::vector<Pass> PassesOf(const ConvSpec& spec) {
  Format channels{DType::kFloat32, spec.output.shape, Shape(spec.output.rank(), 0)};
  channels.strides[1] = 1;
  const Pass residual{{.op = ElementwiseSpec::kAdd, .b = spec.residual}};
  std::vector<Pass> passes;
  if (spec.residual.defined() && !spec.residual_last) passes.push_back(residual);
  if (spec.activation.kind != Activation::kNone) {
    passes.resize(1);
    passes[0].spec.activation = spec.activation;
  }
  if (!spec.post_scale.empty())
    passes.push_back({{.op = ElementwiseSpec::kMul, .b = channels}, &spec.post_scale});
  if (!spec.post_shift.empty())
    passes.push_back({{.op = ElementwiseSpec::kAdd, .b = channels}, &spec.post_shift});
  if (spec.residual.defined() && spec.residual_last) passes.push_back(residual);
  if (passes.empty() && spec.output.quantized()) passes.emplace_back();
  return passes;
}

ConvSpec UpToBias(ConvSpec spec) {
  spec.residual = {};
  spec.output = Format::ChannelsLast(DType::kFloat32, spec.output.shape);
  spec.activation = {};
  spec.post_scale.clear();
  spec.post_shift.clear();
  return spec;
}

}  // namespace

KernelOr MakeWithSeparateEpilogue(const ConvSpec& spec, const KernelContext& context,
                                  ConvMaker make) {
  std::vector<Pass> passes = PassesOf(spec);
  if (passes.empty()) return nullptr;
  const ConvSpec head = UpToBias(spec);
  OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> layer, make(head));
  if (layer == nullptr) return nullptr;

  auto chain = std::make_unique<KernelChain>(layer->name() + "+epilogue");
  Place values = chain->Stage(head.output);
  Place spare = passes.size() > 1 ? chain->Stage(head.output) : Place();
  chain->Append(std::move(layer), KernelChain::InputsOf(spec), values);
  for (Pass& pass : passes) {
    const bool last = &pass == &passes.back();
    pass.spec.a = head.output;
    pass.spec.output = last ? spec.output : head.output;
    Place second = pass.spec.b.defined() ? KernelChain::Input(1) : Place();
    if (pass.per_channel != nullptr) second = chain->Constant(*pass.per_channel);
    OCTET_ASSIGN_OR_RETURN(std::unique_ptr<Kernel> kernel, MakeKernel(pass.spec, context));
    chain->Append(std::move(kernel), {values, second}, last ? KernelChain::Output() : spare);
    std::swap(values, spare);
  }
  return chain;
}

}  // namespace octet::internal
