#include "engine/generation/attention_setup.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/ops/transpose.h"
#include "kernels/portable/evaluate.h"

namespace octet::internal {
namespace {

// No score makes up for a mask this low.
constexpr float kHidden = -1e30F;

// Multiplies `scale` by what a Mul or Div applies. False if that is not one ordinary number.
bool ApplyScale(const Hop& hop, ValueLookup value_of, float& scale) {
  const Tensor& factor = value_of(hop.node->input(1 - hop.operand));
  if (factor.size() != 1 || !std::isnormal(*factor.data<float>())) return false;
  scale = hop.node->Is("Mul") ? scale * *factor.data<float>() : scale / *factor.data<float>();
  return true;
}

bool SwapsLastAxes(const Node& transpose, int rank) {
  Shape swapped = RowMajorOrder(rank);
  std::iter_swap(swapped.rbegin(), swapped.rbegin() + 1);
  return *ParsePermutation(transpose.op, rank) == swapped;
}

// A cache is a run of matrices. The hops may regroup them, repeat each next to itself, transpose
// them and scale them, and must end with the batch's axis and one of heads.
bool IsPlainRoute(const CacheRoute& route, ValueLookup value_of, bool ends_transposed,
                  float& scale) {
  bool transposed = false;
  for (const Hop& hop : route.hops) {
    const Shape& from = value_of(hop.from()).shape();
    const Tensor& result = value_of(hop.node->output());
    const Shape& to = result.shape();
    const int rank = result.rank();
    if (result.dtype() != DType::kFloat32 || rank < 3) return false;
    if (hop.node->Is("Transpose")) {
      if (!SwapsLastAxes(*hop.node, rank)) return false;
      transposed = !transposed;
      continue;
    }
    if (!std::equal(to.end() - 2, to.end(), from.end() - 2)) return false;
    if (hop.node->Is("Expand") &&
        (from.size() != to.size() || !std::equal(to.begin(), to.end() - 3, from.begin())))
      return false;
    if ((hop.node->Is("Mul") || hop.node->Is("Div")) && !ApplyScale(hop, value_of, scale))
      return false;
  }
  const Shape& whole = value_of(route.whole()).shape();
  const Shape& end = route.hops.empty() ? whole : value_of(route.reader.from()).shape();
  return transposed == ends_transposed && end.size() == 4 && end[0] == whole[0];
}

// The sum of the masks; undefined if there is none.
absl::StatusOr<Tensor> AdditiveMask(const AttentionSite& site, ValueLookup value_of) {
  const Tensor zero = MakeScalar(0.0F);
  if (site.last().Is("Attention")) {
    const Tensor& mask = value_of(site.last().input(kAttentionMask));
    if (mask.dtype() != DType::kBool) return mask.defined() ? Cast(mask, DType::kFloat32) : mask;
    return Apply("Where", {mask, zero, MakeScalar(-std::numeric_limits<float>::infinity())});
  }
  Tensor sum;
  for (const Hop& hop : site.scores) {
    if (!hop.node->Is("Where") && !hop.node->Is("Add")) continue;
    std::vector<Tensor> operands;
    operands.reserve(hop.node->inputs.size());
    for (const std::string& input : hop.node->inputs) operands.push_back(value_of(input));
    if (hop.node->Is("Add") && !sum.defined()) {
      sum = operands[1 - hop.operand];
    } else {
      operands[hop.operand] = sum.defined() ? sum : zero;
      OCTET_ASSIGN_OR_RETURN(sum, Apply(hop.node->op, operands));
    }
  }
  return sum;
}

// The keys that an Attention's attributes let a query see.
VisibleKeys Window(const AttentionSite& site, int64_t position, int64_t keys) {
  const Operator& op = site.last().op;
  const int64_t left = op.Int("left_window_size", -1);
  const int64_t right = op.Int("is_causal") != 0 ? 0 : op.Int("right_window_size", -1);
  const int64_t last = right >= 0 && right < keys - position ? position + right + 1 : keys;
  return {left >= 0 && left < position ? std::min(position - left, last) : 0, last};
}

// Leaves out the hidden keys at both ends, unless all are hidden: then none is less so than
// another.
VisibleKeys Narrowed(const VisibleKeys& window, const float* mask) {
  VisibleKeys seen{window.first, window.last, mask};
  while (seen.last > seen.first && mask[seen.last - 1] <= kHidden) --seen.last;
  if (seen.last == seen.first) return {window.first, window.last, mask};
  while (mask[seen.first] <= kHidden) ++seen.first;
  if (std::all_of(mask + seen.first, mask + seen.last, [](float value) { return value == 0; }))
    seen.mask = nullptr;
  return seen;
}

bool FindVisibleKeys(const AttentionSite& site, ValueLookup value_of, AttentionSetup& setup) {
  const int64_t queries = setup.query.length;
  const int64_t keys = setup.keys.shape()[2];
  absl::StatusOr<Tensor> mask = AdditiveMask(site, value_of);
  if (mask.ok() && mask->defined() && keys > 1 && (mask->rank() == 0 || mask->shape().back() == 1))
    mask = Apply("Expand", {*mask, MakeVector<int64_t>({keys})});
  if (!mask.ok() || mask->rank() > 4) return false;
  setup.mask = *std::move(mask);
  Shape shape = setup.mask.defined() ? setup.mask.shape() : Shape{keys};
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  const int64_t first_position = site.keys.joiner == &site.last() ? setup.call.past : 0;
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for (int64_t query = 0; query < queries; ++query) {
      // An Attention's mask may stop short of the last keys, which it then hides.
      const VisibleKeys window = Window(site, first_position + query, shape[3]);
      const int64_t row = plane * shape[2] + (shape[2] == 1 ? 0 : query);
      setup.visible.push_back(setup.mask.defined()
                                  ? Narrowed(window, setup.mask.data<float>() + row * shape[3])
                                  : window);
    }
  }
  setup.call.visible = setup.visible.data();
  setup.call.visible_batch_stride = shape[0] == 1 ? 0 : shape[1] * queries;
  setup.call.visible_head_stride = shape[1] == 1 ? 0 : queries;
  return true;
}

// Whether no product or mask broadcasts the scores beyond a query and a key.
bool HasPlainScores(const AttentionSite& site, ValueLookup value_of, AttentionSetup& setup) {
  const Heads& query = setup.query;
  const Shape scores = {query.batch, query.heads, query.length, setup.keys.shape()[2]};
  for (const Hop& hop : site.scores) {
    if (value_of(hop.node->output()).shape() != scores ||
        ((hop.node->Is("Mul") || hop.node->Is("Div")) &&
         !ApplyScale(hop, value_of, setup.call.scale)))
      return false;
  }
  const Shape output = {query.batch, query.heads, query.length, setup.values.shape()[3]};
  return value_of(site.last().output()).shape() == output;
}

}  // namespace

std::optional<AttentionSetup> SetUpAttention(const AttentionSite& site, ValueLookup value_of) {
  const Operator& op = site.last().op;
  const bool written_out = !site.last().Is("Attention");
  const Tensor& query = value_of(site.query);
  AttentionSetup setup{.keys = value_of(site.keys.whole()),
                       .values = value_of(site.values.whole())};
  const Shape& keys = setup.keys.shape();
  const Shape& values = setup.values.shape();
  if (query.dtype() != DType::kFloat32 || (written_out && query.rank() != 4) || query.size() == 0 ||
      setup.keys.size() == 0 || setup.values.size() == 0)
    return std::nullopt;
  setup.query = *ParseHeads(query, op.Int("q_num_heads"));
  AttentionCall& call = setup.call;
  call.cache_heads = keys[1];
  call.past = value_of(site.keys.past).shape()[2];
  call.zero_masked_rows = site.zero_masked_rows;
  call.scale = written_out ? site.query_scale
                           : op.Float("scale", 1 / std::sqrt(static_cast<float>(keys[3])));
  const bool grows = !site.keys.fresh.empty();
  float value_scale = 1;
  if (!std::equal(keys.begin(), keys.end() - 1, values.begin()) || keys[0] != setup.query.batch ||
      setup.query.heads % keys[1] != 0 || value_of(site.values.past).shape()[2] != call.past ||
      (grows ? keys[2] == call.past : values[3] != keys[3]) ||
      !IsPlainRoute(site.keys, value_of, written_out, call.scale) ||
      !IsPlainRoute(site.values, value_of, false, value_scale) || value_scale != 1 ||
      (written_out && !HasPlainScores(site, value_of, setup)) ||
      !FindVisibleKeys(site, value_of, setup))
    return std::nullopt;
  return setup;
}

}  // namespace octet::internal
