#include "tests/engine/generation/decoders.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

// Names that end in _L belong to one layer. It reads x_L, and writes x_NEXT.
constexpr const char* kProjections = R"(
    q3_L = MatMul(x_L, wq_L) k3_L = MatMul(x_L, wk_L) v3_L = MatMul(x_L, wv_L))";

constexpr const char* kSplitAndJoined = R"(
    q4_L = Reshape(q3_L, split) qt_L = Transpose<perm = [0, 2, 1, 3]>(q4_L)
    k4_L = Reshape(k3_L, split) kt_L = Transpose<perm = [0, 2, 1, 3]>(k4_L)
    v4_L = Reshape(v3_L, split) v_L = Transpose<perm = [0, 2, 1, 3]>(v4_L)
    qa_L = Slice(qt_L, zero, half, last) qb_L = Slice(qt_L, half, end, last) qn_L = Neg(qb_L)
    qr_L = Concat<axis = -1>(qn_L, qa_L) qc_L = Mul(qt_L, cos) qs_L = Mul(qr_L, sin)
    q_L = Add(qc_L, qs_L)
    ka_L = Slice(kt_L, zero, half, last) kb_L = Slice(kt_L, half, end, last) kn_L = Neg(kb_L)
    kr_L = Concat<axis = -1>(kn_L, ka_L) kc_L = Mul(kt_L, cos) ks_L = Mul(kr_L, sin)
    k_L = Add(kc_L, ks_L)
    "present.LAYER.key" = Concat<axis = -2>("past_key_values.LAYER.key", k_L)
    "present.LAYER.value" = Concat<axis = -2>("past_key_values.LAYER.value", v_L))";

constexpr const char* kRepeatedScores = R"(
    n_L = Shape<start = 2, end = 3>("present.LAYER.key")
    wide_L = Concat<axis = 0>(batch, cache_heads, group, n_L, depth)
    flat_L = Concat<axis = 0>(batch, minus_one, n_L, depth)
    ku_L = Unsqueeze("present.LAYER.key", two) ke_L = Expand(ku_L, wide_L)
    kf_L = Reshape(ke_L, flat_L) keys_L = Transpose<perm = [0, 1, 3, 2]>(kf_L)
    vu_L = Unsqueeze("present.LAYER.value", two) ve_L = Expand(vu_L, wide_L)
    values_L = Reshape(ve_L, flat_L) seen_L = Slice(seen, zero, n_L, last))";

constexpr const char* kOptimumScores = R"(
    qm_L = Mul(q_L, root) km_L = Mul(keys_L, root) s_L = MatMul(qm_L, km_L)
    m_L = Where(seen_L, nothing, minus_infinity) t_L = Add(s_L, m_L) p_L = Softmax(t_L)
    nan_L = IsNaN(p_L) w_L = Where(nan_L, nothing, p_L) o_L = MatMul(w_L, values_L))";

constexpr const char* kEagerScores = R"(
    s_L = MatMul(q_L, keys_L) d_L = Div(s_L, root) c_L = Where(causal, d_L, lowest)
    m_L = Where(real, nothing, penalty) t_L = Add(m_L, c_L) p_L = Softmax(t_L)
    o_L = MatMul(p_L, values_L))";

constexpr const char* kOperatorScores = R"(
    o_L = Attention(q_L, "present.LAYER.key", "present.LAYER.value", seen))";

constexpr const char* kMergedHeads = R"(
    ot_L = Transpose<perm = [0, 2, 1, 3]>(o_L) y_L = Reshape(ot_L, merged))";

constexpr const char* kWithPast = R"(
    q_L = RotaryEmbedding<num_heads = QUERY_HEADS>(q3_L, cosines, sines, position_ids)
    k_L = RotaryEmbedding<num_heads = CACHE_HEADS>(k3_L, cosines, sines, position_ids)
    y_L, "present.LAYER.key", "present.LAYER.value" = Attention<is_causal = 1,
        left_window_size = WINDOW, q_num_heads = QUERY_HEADS, kv_num_heads = CACHE_HEADS>(
        q_L, k_L, v3_L, real, "past_key_values.LAYER.key", "past_key_values.LAYER.value"))";

constexpr const char* kStart = R"(
    x_0 = Gather(table, input_ids) batch = Shape<end = 1>(x_0) tokens = Shape<start = 1, end = 2>(x_0)
    past = Shape<start = 2, end = 3>("past_key_values.0.key") total = Add(past, tokens)
    past0 = Squeeze(past) total0 = Squeeze(total) rows = Range(past0, total0, one0)
    columns = Range(zero0, total0, one0) column = Unsqueeze(rows, one)
    causal = LessOrEqual(columns, column) given = Cast<to = 9>(attention_mask)
    real = Unsqueeze(given, one_two) seen = And(causal, real)
    places = Cast<to = 1>(position_ids) places4 = Unsqueeze(places, one_three)
    angles = Mul(places4, speeds) cos = Cos(angles) sin = Sin(angles))";

std::string LayerText(DecoderForm::Kind kind) {
  if (kind == DecoderForm::kWithPast) return kWithPast;
  if (kind == DecoderForm::kAfterConcat)
    return absl::StrCat(kSplitAndJoined, kOperatorScores, kMergedHeads);
  return absl::StrCat(kSplitAndJoined, kRepeatedScores,
                      kind == DecoderForm::kOptimum ? kOptimumScores : kEagerScores, kMergedHeads);
}

}  // namespace

std::string DecoderText(const DecoderForm& form) {
  std::mt19937 random(1);
  const auto weights = [&](const std::string& name, const Shape& shape, double bound) {
    const auto append = [](std::string* text, float value) { *text += std::to_string(value); };
    return absl::StrCat(
        ", float[", absl::StrJoin(shape, ","), "] ", name, " = {",
        absl::StrJoin(ToFloats(RandomTensor(random, shape, -bound, bound)), ",", append), "}");
  };
  constexpr int kWidth = 6;
  const int cache_width = form.cache_heads * form.depth;
  std::string inputs = "int64[B,S] input_ids, int64[B,T] attention_mask, int64[B,S] position_ids";
  std::string outputs = "float[B,S,?] logits";
  std::string constants = absl::StrCat(
      R"(int64 zero0 = {0}, int64 one0 = {1}, int64[1] zero = {0}, int64[1] one = {1},
      int64[1] two = {2}, int64[1] last = {3}, int64[1] minus_one = {-1}, int64[1] end = {9999},
      int64[2] one_two = {1, 2}, int64[2] one_three = {1, 3}, int64[3] merged = {0, 0, -1},
      int64[4] split = {0, 0, -1, DEPTH}, int64[1] depth = {DEPTH}, int64[1] half = {HALF},
      int64[1] cache_heads = {CACHE_HEADS}, int64[1] group = {GROUP}, float root = {0.7},
      float nothing = {0}, float minus_infinity = {-inf}, float lowest = {-3.4028234e38},
      float penalty = {-10000})",
      weights("table", {kVocabulary, kWidth}, 1), weights("head", {kWidth, kVocabulary}, 1),
      weights("speeds", {form.depth}, 1), weights("cosines", {300, form.depth / 2}, 1),
      weights("sines", {300, form.depth / 2}, 1));
  std::string nodes = kStart;
  for (int layer = 0; layer < kDecoderLayers; ++layer) {
    for (const char* part : {"key", "value"}) {
      absl::StrAppend(&inputs, ", float[B,CACHE_HEADS,P,DEPTH] \"past_key_values.", layer, ".",
                      part, "\"");
      absl::StrAppend(&outputs, ", float[B,CACHE_HEADS,T,DEPTH] \"present.", layer, ".", part,
                      "\"");
    }
    const std::string suffix = absl::StrCat("_", layer);
    constants += weights("wq" + suffix, {kWidth, form.group * cache_width}, 0.6);
    constants += weights("wk" + suffix, {kWidth, cache_width}, 0.6);
    constants += weights("wv" + suffix, {kWidth, cache_width}, 0.6);
    constants += weights("wo" + suffix, {form.group * cache_width, kWidth}, 0.2);
    nodes += absl::StrReplaceAll(
        absl::StrCat(kProjections, LayerText(form.kind),
                     " z_L = MatMul(y_L, wo_L) x_NEXT = Add(x_L, z_L)"),
        {{"_L", suffix}, {"LAYER", absl::StrCat(layer)}, {"NEXT", absl::StrCat(layer + 1)}});
  }
  return absl::StrReplaceAll(
      absl::StrCat("g (", inputs, ") => (", outputs, ") <", constants, "> {", nodes,
                   " logits = MatMul(x_", kDecoderLayers, ", head) }"),
      {{"DEPTH", absl::StrCat(form.depth)},
       {"HALF", absl::StrCat(form.depth / 2)},
       {"GROUP", absl::StrCat(form.group)},
       {"WINDOW", absl::StrCat(form.window)},
       {"CACHE_HEADS", absl::StrCat(form.cache_heads)},
       {"QUERY_HEADS", absl::StrCat(form.cache_heads * form.group)}});
}

std::string MergedDecoderText() {
  return absl::StrReplaceAll(R"(
      g (float[B,1,S,4] x, float[B,1,F,4] encoded, float[B,1,P,4] "PAST.decoder.key",
         float[B,1,P,4] "PAST.decoder.value", float[B,1,F,4] "PAST.encoder.key",
         float[B,1,F,4] "PAST.encoder.value", bool[1] use_cache_branch) =>
        (float[B,1,S,4] y, float[B,1,T,4] "present.0.decoder.key", float[B,1,T,4] "present.0.decoder.value",
         float[B,1,G,4] "present.0.encoder.key", float[B,1,G,4] "present.0.encoder.value") {
        y, "present.0.decoder.key", "present.0.decoder.value", "present.0.encoder.key",
        "present.0.encoder.value" = If(use_cache_branch) <
          then_branch = later () => (float[] a, float[] k, float[] v, float[] ek, float[] ev) {
            s = Sin(x) c = Cos(x)
            k = Concat<axis = 2>("PAST.decoder.key", s) v = Concat<axis = 2>("PAST.decoder.value", c)
            own = Attention(x, k, v)
            kt = Transpose<perm = [0, 1, 3, 2]>("PAST.encoder.key") scores = MatMul(own, kt)
            p = Softmax(scores) a = MatMul(p, "PAST.encoder.value")
            none = Constant<value = int64[4] {0, 1, 1, 4}>()
            ek = ConstantOfShape(none) ev = ConstantOfShape(none) },
          else_branch = first () => (float[] a1, float[] k1, float[] v1, float[] ek1, float[] ev1) {
            k1 = Sin(x) v1 = Cos(x) ek1 = Neg(encoded) ev1 = Abs(encoded)
            own1 = Attention<is_causal = 1>(x, k1, v1) a1 = Attention<scale = 1.0>(own1, ek1, ev1) }>
      })",
                             {{"PAST", "past_key_values.0"}});
}

}  // namespace octet::internal
