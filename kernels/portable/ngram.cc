#include "graph/ops/ngram.h"

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/portable/families.h"
#include "kernels/portable/strided.h"

namespace octet::internal {
namespace {

// Adds to `counts` how often each n-gram of the pool occurs in `row` with its tokens `step` apart.
void CountNgrams(const NgramPool& pool, std::span<const int64_t> row, size_t step,
                 std::vector<float>& counts) {
  for (size_t first = 0; first < row.size(); ++first) {
    int64_t number = NgramPool::kRoot;
    for (size_t at = first; at < row.size(); at += step) {
      number = pool.Find(number, row[at]);
      const NgramPool::Node& node = pool.node(number);
      if (node.parent < 0) break;
      // A single token is the same at every step.
      if (node.position >= 0 && (step == 1 || at > first)) ++counts[node.position];
    }
  }
}

absl::Status RunTfIdf(const Operator& op, Inputs inputs, Outputs outputs) {
  Tensor& y = outputs[0];
  FillWith({}, y);
  OCTET_ASSIGN_OR_RETURN(const NgramPool pool, ParseNgramPool(op));
  const std::vector<int64_t> tokens = ToInts(inputs[0]);
  const std::vector<int64_t> columns = op.Ints("ngram_indexes");
  const std::string mode = op.String("mode");
  const std::vector<float> weights = mode != "TF" && op.Has("weights")
                                         ? op.Floats("weights")
                                         : std::vector<float>(columns.size(), 1);
  const bool once = mode == "IDF";
  const int64_t width = inputs[0].shape().back();
  const int64_t max_skip = std::min(op.Int("max_skip_count"), width);
  for (int64_t row = 0; row * width < std::ssize(tokens); ++row) {
    std::vector<float> counts(columns.size());
    for (int64_t skip = 0; skip <= max_skip; ++skip)
      CountNgrams(pool, std::span(tokens).subspan(row * width, width), skip + 1, counts);
    for (size_t i = 0; i < columns.size(); ++i) {
      const float count = once ? std::min(counts[i], 1.0F) : counts[i];
      y.data<float>()[row * y.shape().back() + columns[i]] += count * weights[i];
    }
  }
  return absl::OkStatus();
}

}  // namespace

PortableEntries NgramKernels() {
  static constexpr PortableEntry kTable[] = {{"TfIdfVectorizer", RunTfIdf}};
  return kTable;
}

}  // namespace octet::internal
