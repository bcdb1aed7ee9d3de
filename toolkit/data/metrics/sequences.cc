// Metrics of text models. They compare token ids, since Octet has no tokenizer.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "toolkit/data/metrics/families.h"

namespace octet::internal {
namespace {

using Tokens = std::vector<int64_t>;
using Span = std::pair<int64_t, int64_t>;  // Its first and last position.

constexpr int64_t kMaxAnswerTokens = 30;
constexpr size_t kBleuOrders = 4;

// How many runs of `length` tokens of `found` have one of their own in `wanted`.
double SharedRuns(std::span<const int64_t> found, std::span<const int64_t> wanted, size_t length) {
  const auto run = [length](std::span<const int64_t> tokens, size_t start) {
    return Tokens(tokens.data() + start, tokens.data() + start + length);
  };
  std::map<Tokens, int64_t> left;
  for (size_t i = 0; i + length <= wanted.size(); ++i) ++left[run(wanted, i)];
  double shared = 0;
  for (size_t i = 0; i + length <= found.size(); ++i) shared += left[run(found, i)]-- > 0;
  return shared;
}

double SpanF1(std::span<const int64_t> ids, Span found, Span wanted) {
  const auto tokens = [&](Span span) {
    return ids.subspan(span.first, span.second - span.first + 1);
  };
  return 2 * SharedRuns(tokens(found), tokens(wanted), 1) /
         static_cast<double>(tokens(found).size() + tokens(wanted).size());
}

// The scores of each position as an answer's start and end.
struct Ends {
  std::vector<float> starts;
  std::vector<float> ends;
};

absl::StatusOr<Ends> ReadEnds(const ScoredBatch& scored) {
  const int64_t size = scored.token_ids.size();
  const std::vector<Tensor>& outputs = scored.outputs;
  if (outputs.size() >= 2 && outputs[0].size() == size && outputs[1].size() == size)
    return Ends{ToFloats(outputs[0]), ToFloats(outputs[1])};
  OCTET_REQUIRE(scored.output.size() == 2 * size && scored.output.shape().back() == 2,
                "squad_f1 needs a start and an end score for each token, not ",
                Describe(scored.output), "; choose another --metric");
  Ends scores;
  for (size_t i = 0; const float score : ToFloats(scored.output))
    (i++ % 2 == 0 ? scores.starts : scores.ends).push_back(score);
  return scores;
}

class SquadF1 final : public Metric {
 public:
  absl::Status Add(const ScoredBatch& scored) override {
    const Tensor& input = scored.token_ids;
    OCTET_REQUIRE(input.defined() && input.rank() == 2 && input.size() > 0 &&
                      AreSpanLabels(scored.output, scored.target) &&
                      scored.target.shape()[0] == input.shape()[0],
                  "squad_f1 needs an input of token ids, and labels of [samples, 2] with each "
                  "answer's first and last position");
    OCTET_ASSIGN_OR_RETURN(const Ends scores, ReadEnds(scored));
    const Tokens ids = ToInts(input);
    const Tokens types = ToInts(scored.token_types);
    const Tokens mask = ToInts(scored.attention_mask);
    const Tokens labels = ToInts(scored.target);
    const int64_t length = input.shape()[1];
    const int64_t per_sample = std::ssize(labels) / input.shape()[0];
    for (int64_t sample = 0; sample < input.shape()[0]; ++sample) {
      std::vector<Span> answers;
      for (int64_t i = sample * per_sample; i < (sample + 1) * per_sample; i += 2) {
        if (labels[i] < 0) continue;
        OCTET_REQUIRE(labels[i] <= labels[i + 1] && labels[i + 1] < length, "the answer from ",
                      labels[i], " to ", labels[i + 1], " is not among the ", length,
                      " tokens; give positions of tokens, not of characters");
        answers.emplace_back(labels[i], labels[i + 1]);
      }
      if (answers.empty()) continue;
      const int64_t start = sample * length;
      const bool has_segments =
          types.size() == ids.size() && std::count(&types[start], &types[start] + length, 1) > 0;
      std::vector<bool> open(length);
      for (int64_t i = 0; i < length; ++i) {
        open[i] = (!has_segments || types[start + i] == 1) &&
                  (mask.size() != ids.size() || mask[start + i] != 0);
      }
      for (const Span& answer : answers) open[0] = open[0] || answer == Span(0, 0);
      const Span found = BestSpan(&scores.starts[start], &scores.ends[start], open);
      double best = 0;
      for (const Span& answer : answers)
        best = std::max(best, SpanF1(std::span(ids).subspan(start, length), found, answer));
      sum_ += best;
      ++count_;
    }
    return absl::OkStatus();
  }

  double Value() const override { return count_ > 0 ? sum_ / count_ : NAN; }
  // A span picked blindly shares about a tenth of its tokens with the answer, at most.
  bool IsAtChance() const override { return !BeatsChance(Value(), 0.1, 0.2 / std::sqrt(count_)); }

 private:
  static Span BestSpan(const float* starts, const float* ends, const std::vector<bool>& open) {
    Span best;
    float best_score = -INFINITY;
    for (int64_t first = 0; first < std::ssize(open); ++first) {
      const int64_t end = std::min<int64_t>(first + kMaxAnswerTokens, std::ssize(open));
      for (int64_t last = first; last < end && open[last]; ++last) {
        if (!(starts[first] + ends[last] > best_score)) continue;
        best_score = starts[first] + ends[last];
        best = {first, last};
      }
    }
    return best;
  }

  double sum_ = 0;
  double count_ = 0;
};

// The ids of a tensor, or its best scores' places.
Tokens IdsOf(const Tensor& tensor) {
  if (tensor.rank() != 3 || !IsFloat(tensor.dtype())) return ToInts(tensor);
  const Tensor scores = Cast(tensor, DType::kFloat32);
  const int64_t vocabulary = tensor.shape()[2];
  Tokens ids;
  for (int64_t start = 0; start < scores.size(); start += vocabulary) {
    const float* row = scores.data<float>() + start;
    ids.push_back(std::max_element(row, row + vocabulary) - row);
  }
  return ids;
}

bool EndsInPadding(const Tokens& tokens) {
  return tokens.size() >= 3 && std::count(tokens.end() - 3, tokens.end(), tokens.back()) == 3;
}

class Bleu final : public Metric {
 public:
  explicit Bleu(int64_t end_token) : end_token_(end_token) {}

  absl::Status Add(const ScoredBatch& scored) override {
    const Tokens answers = IdsOf(scored.output);
    const Tokens labels = IdsOf(scored.target);
    OCTET_REQUIRE(scored.output.rank() >= 2 && scored.target.rank() >= 2 &&
                      scored.output.shape()[0] == scored.target.shape()[0],
                  "bleu needs a row of tokens for each sample, not ", Describe(scored.output),
                  " and ", Describe(scored.target));
    const int64_t samples = scored.output.shape()[0];
    for (int64_t sample = 0; sample < samples; ++sample) {
      const Tokens found = Row(answers, sample, samples);
      const Tokens wanted = Row(labels, sample, samples);
      const bool label_is_padded = EndsInPadding(wanted);
      OCTET_REQUIRE(
          end_token_ >= 0 ||
              !(label_is_padded || (EndsInPadding(found) && found.size() > wanted.size())),
          "a sequence ends in repeats of token ", (label_is_padded ? wanted : found).back(),
          ", which may be padding; give the --end-token");
      wanted_length_ += static_cast<double>(wanted.size());
      for (size_t order = 0; order < kBleuOrders && order < found.size(); ++order) {
        shared_[order] += SharedRuns(found, wanted, order + 1);
        runs_[order] += static_cast<double>(found.size() - order);
      }
    }
    return absl::OkStatus();
  }

  double Value() const override {
    if (wanted_length_ == 0) return NAN;
    if (shared_[0] == 0 || runs_.back() == 0) return 0;
    double log_score = std::min(1 - wanted_length_ / runs_[0], 0.0);
    double stand_in = 1;
    for (size_t order = 0; order < kBleuOrders; ++order) {
      if (shared_[order] == 0) stand_in /= 2;
      log_score +=
          std::log((shared_[order] > 0 ? shared_[order] : stand_in) / runs_[order]) / kBleuOrders;
    }
    return std::exp(log_score);
  }

  bool IsAtChance() const override { return !BeatsChance(Value(), 0, 0); }

 private:
  Tokens Row(const Tokens& all, int64_t sample, int64_t samples) const {
    const int64_t length = std::ssize(all) / samples;
    Tokens tokens(all.begin() + sample * length, all.begin() + (sample + 1) * length);
    std::erase_if(tokens, [](int64_t id) { return id < 0; });
    // Some decoders start with the token that also ends.
    if (!tokens.empty() && tokens[0] == end_token_) tokens.erase(tokens.begin());
    tokens.erase(std::ranges::find(tokens, end_token_), tokens.end());
    return tokens;
  }

  int64_t end_token_;
  double wanted_length_ = 0;
  std::array<double, kBleuOrders> shared_{};
  std::array<double, kBleuOrders> runs_{};
};

}  // namespace

bool AreSpanLabels(const Tensor&, const Tensor& labels) {
  return (labels.rank() == 2 || labels.rank() == 3) && labels.shape().back() == 2;
}

std::unique_ptr<Metric> MakeSquadF1() { return std::make_unique<SquadF1>(); }

bool AreTokenLabels(const Tensor& output, const Tensor& labels) {
  return labels.rank() == 2 && output.rank() == (IsFloat(output.dtype()) ? 3 : 2);
}

std::unique_ptr<Metric> MakeBleu(int64_t end_token) { return std::make_unique<Bleu>(end_token); }

}  // namespace octet::internal
