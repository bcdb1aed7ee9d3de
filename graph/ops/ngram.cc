#include "graph/ops/ngram.h"

#include <algorithm>
#include <utility>

#include "graph/base/limits.h"
#include "graph/ops/families.h"
#include "graph/ops/layer_checks.h"
#include "graph/ops/operands.h"

namespace octet::internal {
namespace {

absl::Status InferTfIdf(const Operator& op, Inputs inputs, Outputs outputs) {
  const Tensor& x = inputs[0];
  OCTET_RETURN_IF_ERROR(ParseChoice(op, "mode", {"TF", "IDF", "TFIDF"}).status());
  OCTET_RETURN_IF_ERROR(ParseNgramPool(op).status());
  OCTET_REQUIRE(x.rank() == 1 || x.rank() == 2, "the input must have one or two axes, not ",
                Describe(x));
  OCTET_REQUIRE(op.Int("max_skip_count") >= 0, "max_skip_count is negative");
  Shape shape = x.shape();
  shape.back() = 0;
  for (int64_t index : op.Ints("ngram_indexes")) {
    OCTET_REQUIRE(index >= 0 && index < kMaxTensorBytes, "n-gram index ", index,
                  " is out of range");
    shape.back() = std::max(shape.back(), index + 1);
  }
  outputs[0] = Placeholder(DType::kFloat32, std::move(shape));
  return CheckIndexType(x, "the input");
}

}  // namespace

void NgramPool::Add(std::span<const int64_t> ngram, int64_t position) {
  int64_t parent = kRoot;
  for (int64_t token : ngram) {
    const int64_t number = Find(parent, token);
    nodes_[number].parent = std::exchange(parent, number);
    nodes_[number].token = token;
  }
  nodes_[parent].position = position;
}

int64_t NgramPool::Find(int64_t parent, int64_t token) const {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  for (uint64_t hash = (parent * kOdd + token) * kOdd >> 32;; ++hash) {
    const size_t place = hash & (nodes_.size() - 1);
    const Node& node = nodes_[place];
    if (node.parent < 0 || (node.parent == parent && node.token == token))
      return static_cast<int64_t>(place);
  }
}

absl::StatusOr<NgramPool> ParseNgramPool(const Operator& op) {
  if (op.Has("pool_strings")) return Unsupported("pool_strings: string tensors are not supported");
  const std::vector<int64_t> tokens = op.Ints("pool_int64s");
  std::vector<int64_t> bounds = op.Ints("ngram_counts");
  bounds.push_back(std::ssize(tokens));
  OCTET_REQUIRE(bounds[0] >= 0 && std::ranges::is_sorted(bounds),
                "ngram_counts must rise within the pool");
  NgramPool pool(tokens.size());
  size_t count = 0;
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    const bool counted = length >= op.Int("min_gram_length") && length <= op.Int("max_gram_length");
    for (int64_t at = bounds[length - 1]; at + length <= bounds[length]; at += length, ++count) {
      if (counted) pool.Add(std::span(tokens).subspan(at, length), static_cast<int64_t>(count));
    }
  }
  OCTET_REQUIRE(op.Ints("ngram_indexes").size() == count &&
                    (!op.Has("weights") || op.Floats("weights").size() == count),
                "ngram_indexes and weights must have a value for each of the ", count, " n-grams");
  return pool;
}

Definitions NgramDefinitions() {
  static constexpr OpDefinition kTable[] = {
      {"TfIdfVectorizer", 1, 1, 1, InferTfIdf,
       "max_gram_length:int! max_skip_count:int! min_gram_length:int! mode:string! "
       "ngram_counts:ints! ngram_indexes:ints! pool_int64s:ints pool_strings:strings "
       "weights:floats"},
  };
  return kTable;
}

}  // namespace octet::internal
