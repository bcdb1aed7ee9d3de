// Quantizing and scoring a model that generates tokens.
#include <cmath>
#include <random>

#include "graph/onnx/export.h"
#include "graph/onnx/import.h"
#include "tests/cli/cli_test.h"
#include "tests/support/onnx_text.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kWords = 512;
constexpr int64_t kSamples = 12;
constexpr int64_t kTokens = 20;

class Language : public Cli {
 protected:
  Language() {
    Graph graph = Must(ImportModel(OnnxFromText(
        R"(g (int64[B,T] input_ids, int64[B,A] attention_mask, int64[B,T] position_ids,
              float[B,2,P,32] past_key, float[B,2,P,32] past_value, float[512,64] words,
              float[32,64] places, float[64,64] mix)
           => (float[B,T,512] logits, float[B,2,A,32] present_key, float[B,2,A,32] present_value)
           <int64[2] axes = {1, 2}, int64 period = {32}> {
        i = Mod(position_ids, period)
        w = Gather(words, input_ids) p = Gather(places, i) x = Add(w, p)
        shown = Cast<to = 9>(attention_mask) mask = Unsqueeze(shown, axes)
        q = MatMul(x, mix)
        a, present_key, present_value = Attention<q_num_heads = 2, kv_num_heads = 2, is_causal = 1>(
            q, x, q, mask, past_key, past_value)
        h = Add(a, q) head = Transpose(words) logits = MatMul(h, head) })",
        23)));
    std::mt19937 random(1);
    for (; graph.inputs.size() > 5; graph.inputs.pop_back()) {
      const Port& port = graph.inputs.back();
      graph.constants[port.name] = RandomTensor(random, *port.shape, -0.5, 0.5);
    }
    Must(ExportModelFile(graph, folder_.Path("lm.onnx")));
    ids_ = RandomTensor(random, {kSamples, kTokens}, 0, kWords - 1, DType::kInt64);
    Save("ids.npz", {{"input_ids", ids_}});
  }

  // Of each token, [samples, tokens, words].
  std::vector<double> LogShares(const std::string& model) {
    Ok("run " + model + " --data ids.npz --threads 1 -o out.npz");
    const std::vector<float> logits = ToFloats(Load("out.npz").at("logits"));
    std::vector<double> logs(logits.begin(), logits.end());
    for (auto row = logs.begin(); row != logs.end(); row += kWords) {
      double sum = 0;
      for (int64_t j = 0; j < kWords; ++j) sum += std::exp(row[j]);
      for (int64_t j = 0; j < kWords; ++j) row[j] -= std::log(sum);
    }
    return logs;
  }

  Tensor ids_;
};

TEST_F(Language, TokenIdsStandForAFirstCall) {
  // The second sample is padded on the left.
  const Tensor ids = MakeTensor<int64_t>({2, 3}, {5, 6, 7, 0, 8, 9});
  const Tensor mask = MakeTensor<int64_t>({2, 3}, {1, 1, 1, 0, 1, 1});
  const Tensor empty(DType::kFloat32, {2, 2, 0, 32});
  Save("some.npz", {{"input_ids", ids}, {"attention_mask", mask}});
  Save("all.npz", {{"input_ids", ids},
                   {"attention_mask", mask},
                   {"position_ids", MakeTensor<int64_t>({2, 3}, {0, 1, 2, 0, 0, 1})},
                   {"past_key", empty},
                   {"past_value", empty}});
  Ok("run lm.onnx --data some.npz -o a.npz --threads 1");
  Ok("run lm.onnx --data all.npz -o b.npz --threads 1");
  EXPECT_EQ(Bytes("a.npz"), Bytes("b.npz"));
  Save("short.npz", {{"input_ids", ids}, {"attention_mask", Tensor(DType::kInt64, {2, 2})}});
  EXPECT_TRUE(Failed(Octet("eval lm.onnx --data short.npz"), 1, {"short.npz", "attention_mask"}));
}

TEST_F(Language, TheSummaryAndEvalSpeakOfTokensAndNotOfCaches) {
  const Finished calibrate =
      Ok("calibrate lm.onnx --approach weight-only --weight-bits 4 --data ids.npz --report r.html");
  EXPECT_THAT(calibrate.out, AllOf(HasSubstr("lm.int4.onnx"), HasSubstr("KL divergence"),
                                   HasSubstr("top-1 agreement"), Not(HasSubstr("present")),
                                   HasSubstr("4 bits in 1 and 8 bits in 2")));
  EXPECT_THAT(Bytes("r.html"), HasSubstr("weight-only"));
  Must(CheckWithOnnx(Bytes("lm.int4.onnx")));
  EXPECT_LT(Bytes("lm.int4.onnx").size(), kWords * 64 * 3 / 2) << "the table is stored once";
  EXPECT_THAT(Ok("inspect lm.int4.onnx").out, HasSubstr("uint4: "));

  const std::vector<double> exact = LogShares("lm.onnx");
  const std::vector<double> rounded = LogShares("lm.int4.onnx");
  double divergence = 0;
  double surprise = 0;
  for (size_t i = 0; i < exact.size(); ++i)
    divergence += std::exp(exact[i]) * (exact[i] - rounded[i]);
  for (int64_t i = 0; i < ids_.size(); ++i) {
    if (i % kTokens > 0) surprise -= exact[(i - 1) * kWords + ids_.data<int64_t>()[i]];
  }
  const Finished eval = Ok("eval lm.onnx lm.int4.onnx --data ids.npz --json");
  EXPECT_NEAR(eval.Number("/models/1/metrics/kl") * ids_.size() / divergence, 1, 1e-3);
  EXPECT_NEAR(std::log(eval.Number("/models/0/metrics/perplexity")),
              surprise / (ids_.size() - kSamples), 1e-5);
  EXPECT_THAT(Ok("calibrate lm.onnx --data ids.npz --effort fast").out, HasSubstr("KL divergence"));
}

TEST_F(Language, WeightOnlyRepeatsFromItsRecordAndRefusesWhatDoesNotApply) {
  const std::string command = "calibrate lm.onnx --approach weight-only ";
  const Finished without_data = Ok(command + "--weight-bits 4 --group-size 16 -o a.onnx");
  EXPECT_THAT(without_data.out, HasSubstr("on random inputs"));
  Ok("calibrate lm.onnx --recipe a.onnx -o b.onnx");
  EXPECT_EQ(Bytes("a.onnx"), Bytes("b.onnx"));
  const std::pair<std::string, std::string> cases[] = {
      {command + "--weight-bits 5", "4 or 8 bits"},
      {command + "--group-size 48", "group size"},
      {command + "--format qoperator", "--format"},
      {command + "--save-stats s", "no statistics"},
      {command + "--keep-float nothing", "nothing"},
      {"calibrate lm.onnx --approach dynamic --group-size 64", "--approach weight-only"},
      {"calibrate a.onnx --approach weight-only", "already quantized"},
      {"tune lm.onnx --approach weight-only --data ids.npz --max-drop 1%", "cannot be tuned"},
      {"eval model.onnx --data test.npz --metric perplexity", "token ids"},
  };
  for (const auto& [arguments, message] : cases)
    EXPECT_TRUE(Failed(Octet(arguments), 1, {message})) << arguments;
}

}  // namespace
}  // namespace octet::internal
