// TfIdfVectorizer, on integer tokens.
#ifndef OCTET_GRAPH_OPS_NGRAM_H_
#define OCTET_GRAPH_OPS_NGRAM_H_

#include <cstdint>
#include <map>
#include <vector>

#include "graph/ops/definition.h"

namespace octet::internal {

// Each n-gram that is counted, and its position in "ngram_indexes" and "weights".
using NgramPool = std::map<std::vector<int64_t>, size_t>;

absl::StatusOr<NgramPool> ParseNgramPool(const Operator& op);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_NGRAM_H_
