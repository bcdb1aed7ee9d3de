#include "quant/samples/decoder.h"

#include <algorithm>
#include <numeric>

#include "engine/ports.h"

namespace octet::internal {
namespace {

constexpr std::string_view kMask = "attention_mask";
constexpr std::string_view kPositions = "position_ids";
constexpr std::string_view kCachePositions = "cache_position";
constexpr std::string_view kUsesCache = "use_cache_branch";

size_t PlaceOf(std::span<const Port> inputs, std::string_view name) {
  return std::ranges::find(inputs, name, &Port::name) - inputs.begin();
}
bool Has(std::span<const Port> inputs, std::string_view name) {
  return PlaceOf(inputs, name) < inputs.size();
}

bool IsCache(const Port& input) { return input.name.starts_with("past_"); }
bool IsEncoderCache(const Port& input) { return input.name.find(".encoder.") != std::string::npos; }

// Whether nothing of its shape is open but the batch and the positions.
bool CanBeMadeEmpty(const Port& cache) {
  return DeclaredPositionAxis(cache) > 0 && std::ranges::count(*cache.shape, -1) <= 2;
}

Tensor Filled(const Shape& shape, int64_t value) {
  return MakeTensor(shape, std::vector<int64_t>(Product(shape), value));
}

// A token's position counts the tokens before it that the mask shows.
Tensor PositionsOf(const Shape& tokens, const Tensor& mask) {
  const std::vector<int64_t> shown = ToInts(mask);
  const int64_t total = mask.shape()[1];
  std::vector<int64_t> positions;
  for (int64_t sample = 0; sample < tokens[0]; ++sample) {
    for (int64_t i = 0, count = 0; i < total; ++i) {
      if (i >= total - tokens[1]) positions.push_back(count);
      count += shown[sample * total + i] != 0 ? 1 : 0;
    }
  }
  return MakeTensor(tokens, positions);
}

}  // namespace

bool AreDecoderInputs(std::span<const Port> inputs) {
  return Has(inputs, kTokenIdsName) &&
         (Has(inputs, kPositions) || std::ranges::any_of(inputs, IsCache));
}

bool IsDecoder(const Graph& graph) {
  const Port& first = graph.outputs.front();
  return AreDecoderInputs(graph.inputs) && first.name == "logits" &&
         (!first.shape || first.shape->size() == 3);
}

bool IsCacheOutput(const Graph& graph, const Port& output) {
  return output.name.starts_with("present") && graph.outputs.front().name == "logits";
}

bool FollowsFromTokenIds(std::span<const Port> inputs, const Port& input) {
  if (!AreDecoderInputs(inputs)) return false;
  // Only a merged decoder can do without the keys and values of its encoder.
  if (IsCache(input))
    return CanBeMadeEmpty(input) && (!IsEncoderCache(input) || Has(inputs, kUsesCache));
  if (input.name == kMask || input.name == kPositions)
    return !input.shape || input.shape->size() == 2;
  return input.name == kCachePositions || input.name == kUsesCache;
}

absl::Status CompleteDecoderCall(std::span<const Port> inputs, std::vector<Tensor>& tensors) {
  if (std::ranges::all_of(tensors, &Tensor::defined)) return absl::OkStatus();
  const Shape tokens = tensors[PlaceOf(inputs, kTokenIdsName)].shape();
  OCTET_REQUIRE(tokens.size() == 2, "'", kTokenIdsName, "' must be [samples, tokens], not ",
                ToString(tokens));
  int64_t past = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int axis =
        IsCache(inputs[i]) && !IsEncoderCache(inputs[i]) ? DeclaredPositionAxis(inputs[i]) : -1;
    if (axis > 0 && axis < tensors[i].rank()) past = tensors[i].shape()[axis];
  }
  const Shape all = {tokens[0], past + tokens[1]};
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kInt64, all));
  Tensor mask = Has(inputs, kMask) ? tensors[PlaceOf(inputs, kMask)] : Tensor();
  if (!mask.defined()) mask = Filled(all, 1);
  OCTET_REQUIRE(mask.shape() == all, "'", kMask, "' is ", Describe(mask), " where the tokens need ",
                ToString(all), "; give a mask that covers the cache and the tokens, or none");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& input = inputs[i];
    if (tensors[i].defined()) continue;
    if (IsCache(input)) {
      OCTET_REQUIRE(past == 0, "has no array for input '", input.name,
                    "'; give all caches or none");
      Shape shape = *input.shape;
      shape[DeclaredPositionAxis(input)] = 0;
      std::ranges::replace(shape, -1, tokens[0]);
      tensors[i] = Tensor(input.dtype, shape);
    } else if (input.name == kCachePositions) {
      std::vector<int64_t> positions(tokens[1]);
      std::iota(positions.begin(), positions.end(), past);
      tensors[i] = MakeVector(positions);
    } else if (input.name == kUsesCache) {
      tensors[i] = Filled(Shape(input.shape ? input.shape->size() : 1, 1), past > 0 ? 1 : 0);
    } else {
      tensors[i] = input.name == kMask ? mask : PositionsOf(tokens, mask);
    }
    tensors[i] = Cast(tensors[i], input.dtype);
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
