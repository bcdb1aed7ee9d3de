// Metrics over a language model's scores for the next token.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/portable/rows.h"
#include "toolkit/data/metrics/families.h"

namespace octet::internal {
namespace {

// The logarithm of the sum of the exponentials.
double LogSum(const float* scores, int64_t count) {
  const float largest = ExtremeOf<LargerValue>(scores, count);
  return largest +
         std::log(SumTerms(count, [=](int64_t i) { return BranchlessExp(scores[i] - largest); }));
}

// For each of [samples, tokens]. A mask that also covers a cache ends with the new tokens.
std::vector<bool> ShownTokens(const Tensor& mask, int64_t samples, int64_t tokens) {
  std::vector<bool> shown(samples * tokens, true);
  if (mask.rank() != 2 || mask.shape()[0] != samples || mask.shape()[1] < tokens) return shown;
  const std::vector<int64_t> values = ToInts(mask);
  for (int64_t i = 0; i < samples * tokens; ++i)
    shown[i] = values[(i / tokens + 1) * mask.shape()[1] - tokens + i % tokens] != 0;
  return shown;
}

class Perplexity final : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) override {
    const Shape& shape = scored.output.shape();
    OCTET_REQUIRE(shape.size() == 3 && scored.token_ids.shape() == Shape({shape[0], shape[1]}),
                  "perplexity needs an input of token ids, and an output of [samples, tokens, "
                  "vocabulary], not ",
                  Describe(scored.output), "; choose another --metric or --output");
    const Tensor scores = Cast(scored.output, DType::kFloat32);
    const std::vector<int64_t> ids = ToInts(scored.token_ids);
    const std::vector<bool> shown = ShownTokens(scored.attention_mask, shape[0], shape[1]);
    for (int64_t i = 0; i + 1 < std::ssize(ids); ++i) {
      if ((i + 1) % shape[1] == 0 || !shown[i] || !shown[i + 1]) continue;
      OCTET_REQUIRE(ids[i + 1] >= 0 && ids[i + 1] < shape[2], "token ", ids[i + 1],
                    " has no score among the ", shape[2], " of the output");
      const float* row = scores.data<float>() + i * shape[2];
      surprise_ += LogSum(row, shape[2]) - row[ids[i + 1]];
      ++count_;
    }
    return absl::OkStatus();
  }
  double Value() const override { return std::exp(surprise_ / count_); }

 private:
  double surprise_ = 0;
  double count_ = 0;
};

class Divergence final : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) override {
    const Shape& shape = scored.output.shape();
    OCTET_REQUIRE(shape.size() >= 2 && shape.back() > 1 && shape == scored.target.shape(),
                  "kl needs scores along the last axis of both models' outputs, not ",
                  Describe(scored.target), " and ", Describe(scored.output));
    const Tensor reference = Cast(scored.target, DType::kFloat32);
    const Tensor actual = Cast(scored.output, DType::kFloat32);
    const int64_t width = shape.back();
    const std::vector<bool> shown =
        ShownTokens(shape.size() == 3 ? scored.attention_mask : Tensor(), shape[0],
                    Product(shape, 1, shape.size() - 1));
    for (int64_t i = 0; i < std::ssize(shown); ++i) {
      if (!shown[i]) continue;
      const float* x = reference.data<float>() + i * width;
      const float* y = actual.data<float>() + i * width;
      const double log_sum = LogSum(x, width);
      const auto offset = static_cast<float>(log_sum);
      // A token that the reference rules out adds nothing.
      const double gap = SumTerms(width, [=](int64_t j) {
        const float share = BranchlessExp(x[j] - offset);
        return Choose(share > 0, share * (x[j] - y[j]), 0.0F);
      });
      sum_ += gap - log_sum + LogSum(y, width);
      ++count_;
    }
    return absl::OkStatus();
  }
  double Value() const override { return sum_ < 0 ? 0 : sum_ / count_; }

 private:
  double sum_ = 0;
  double count_ = 0;
};

}  // namespace

std::unique_ptr<Metric> MakePerplexity() { return std::make_unique<Perplexity>(); }
std::unique_ptr<Metric> MakeDivergence() { return std::make_unique<Divergence>(); }

}  // namespace octet::internal
