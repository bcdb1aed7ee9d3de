#include <string>
#include <vector>

#include "tests/support/graphs.h"
#include "tests/support/simplified.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

struct Case {
  int opset;
  std::string constants;
  std::string nodes;  // They write the float32 output y.
  Shape shape;
  std::vector<float> values;
};

// The values are worked out from the operator's text at that opset. They must hold as imported,
// and after Simplify and export.
void ExpectValues(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.nodes);
    Graph graph = ParseGraph(absl::StrCat("<ir_version: 8, opset_import: [\"\": ", each.opset,
                                          ", \"com.microsoft\": 1]>", "g () => (float[] y) <",
                                          each.constants, "> {", each.nodes, "}"));
    graph.outputs[0].shape = each.shape;
    for (const Graph& form : {graph, ExportAndImport(graph), SimplifyAndCompare(graph)})
      EXPECT_TRUE(AllClose(RunOnSeededInputs(form)[0], MakeTensor(each.shape, each.values)));
  }
}

TEST(Upgrade, AttributesBecomeInputs) {
  const std::string x = "float[2,2] x = {1, 2, 3, 4}";
  ExpectValues({
      {9, x, "y = Clip<min = 2.0, max = 3.0>(x)", {2, 2}, {2, 2, 3, 3}},
      {9, x, "y = Clip<max = 3.0>(x)", {2, 2}, {1, 2, 3, 3}},
      {9, "double[1] x = {5}", "c = Clip<max = 3.0>(x) y = Cast<to = 1>(c)", {1}, {3}},
      {9, x, "y = Pad<pads = [0, 1, 0, 0], value = 9.0>(x)", {2, 3}, {9, 1, 2, 9, 3, 4}},
      {9, x, "y = Slice<starts = [1], ends = [9], axes = [1]>(x)", {2, 1}, {2, 4}},
      {9, x, "y, i = TopK<k = 1>(x)", {2, 1}, {2, 4}},
      {11,
       x,
       "u = Unsqueeze<axes = [0, 3]>(x) y = Squeeze<axes = [0]>(u)",
       {2, 2, 1},
       {1, 2, 3, 4}},
      {11, x, "y = ReduceSum<axes = [0], keepdims = 0>(x)", {2}, {4, 6}},
      {17, x, "y = ReduceMean<axes = [1]>(x)", {2, 1}, {1.5, 3.5}},
      {17, x, "y = ReduceMax(x)", {1, 1}, {4}},
      {11, "float[3] x = {1, 2, 3}", "a, y = Split<split = [1, 2]>(x)", {2}, {2, 3}},
      {13, x, "a, y = Split<axis = 1>(x)", {2, 1}, {2, 4}},
      {9, x, "d, y = Dropout<ratio = 0.5>(x)", {2, 2}, {1, 1, 1, 1}},
      {9,
       x + ", int64[1,1] i = {1}, float[1,1] u = {7}",
       "y = Scatter(x, i, u)",
       {2, 2},
       {1, 2, 7, 4}},
      {17, "float[1,2,1,1] x = {1, 3}", "y = DFT(x)", {1, 2, 1, 2}, {4, 0, -2, 0}},
  });
}

TEST(Upgrade, ChangedMeanings) {
  const std::string line =
      "float[1,1,1,3] x = {1, 2, 3}, float[0] none = {}, float[4] s = {1, 1, 1, ";
  ExpectValues({
      {9,
       "float[1,2,1,2] x = {0, 0, 0, 0}",
       "y = Softmax<axis = 1>(x)",
       {1, 2, 1, 2},
       {0.25, 0.25, 0.25, 0.25}},
      {11, "float[1,2,2] x = {1, 2, 4, 3}", "y = Hardmax(x)", {1, 2, 2}, {0, 0, 1, 0}},
      {7,
       line + "1}",
       "y = Upsample<scales = [1.0, 1.0, 1.0, 2.0]>(x)",
       {1, 1, 1, 6},
       {1, 1, 2, 2, 3, 3}},
      {9,
       line + "2}",
       "y = Upsample<mode = \"linear\">(x, s)",
       {1, 1, 1, 6},
       {1, 1.5, 2, 2.5, 3, 3}},
      {10, line + "0.7}", "y = Resize(x, s)", {1, 1, 1, 2}, {1, 3}},
      {11,
       line + "1}, int64[4] n = {1, 1, 1, 2}",
       "y = Resize<coordinate_transformation_mode = \"tf_half_pixel_for_nn\", nearest_mode = "
       "\"floor\">(x, none, none, n)",
       {1, 1, 1, 2},
       {1, 3}},
      {7,
       "float[1,1,2] x = {3, 3}, float[1,2] p = {1, 4}",
       "y = BatchNormalization<spatial = 0, epsilon = 0.0>(x, p, p, p, p)",
       {1, 1, 2},
       {3, 2}},
      {18,
       "float[1,4,1] x = {0, 2, 0, 4}, float[2] g = {1, 10}",
       "y = GroupNormalization<num_groups = 2, epsilon = 0.0>(x, g, g)",
       {1, 4, 1},
       {0, 2, 0, 20}},
      {16,
       "float[1,1,1,2] x = {1, 3}, float[1,1,1,2] g = {0, 0}",
       "y = GridSample<mode = \"bilinear\">(x, g)",
       {1, 1, 1, 1},
       {2}},
      {10,
       "float[1,1,2,2] x = {0, 1, 2, 3}, float[1,4] r = {0, 0, 1, 1}, int64[1] b = {0}",
       "y = RoiAlign<sampling_ratio = 1>(x, r, b)",
       {1, 1, 1, 1},
       {1.5}},
      {8,
       "float[2,1] s = {0, 10}, float[2,2,1] x = {1, 2, 3, 4}",
       R"(e, y = Scan<num_scan_inputs = 1, directions = [1],
            body = b (float[1] t, float[1] v) => (float[1] n, float[1] o) { n = Add(t, v) o = Identity(n) }>("", s, x))",
       {2, 2, 1},
       {2, 3, 14, 17}},
  });
}

TEST(VendorOperators, BecomeTheFloatOperatorBetweenQAndDq) {
  // x stands for 1, 2, 3, 4.
  const std::string constants =
      R"(uint8[1,1,2,2] x = {12, 14, 16, 18}, uint8[2,2] m = {12, 14, 16, 18},
      float s = {0.5}, uint8 z = {10}, int8[2,1,1,1] w = {2, -1}, int8[2,2] v = {1, 0, 0, 2},
      float[2] ws = {1, 0.5}, int8[2] wz = {0, 0}, int32[2] b = {2, 8}, float[1,2] f = {0, 255},
      bool[2] c = {1, 0})";
  const auto quantized = [&](const std::string& node, Shape shape, std::vector<float> values) {
    return Case{13, constants, "q = " + node + " y = DequantizeLinear(q, s, z)", std::move(shape),
                std::move(values)};
  };
  ExpectValues({
      quantized("QLinearConv(x, s, z, w, ws, wz, s, z, b)", {1, 2, 2, 2},
                {3, 5, 7, 9, 1.5, 1, 0.5, 0}),
      quantized("QLinearMatMul(m, s, z, v, ws, wz, s, z)", {2, 2}, {1, 2, 3, 4}),
      quantized("com.microsoft.QGemm<alpha = 2.0, transB = 1>(m, s, z, v, ws, wz, b, s, z)", {2, 2},
                {4, 8, 8, 12}),
      quantized("com.microsoft.QLinearAdd(m, s, z, m, s, z, s, z)", {2, 2}, {2, 4, 6, 8}),
      quantized("com.microsoft.QLinearMul(m, s, z, m, s, z, s, z)", {2, 2}, {1, 4, 9, 16}),
      quantized("com.microsoft.QLinearSigmoid(m, s, z, s, z)", {2, 2}, {0.5, 1, 1, 1}),
      quantized("com.microsoft.QLinearLeakyRelu<alpha = 0.5>(v, s, \"\", s, z)", {2, 2},
                {0.5, 0, 0, 1}),
      quantized("com.microsoft.QLinearSoftmax<axis = 0, opset = 13>(m, s, z, s, z)", {2, 2},
                {0, 0, 1, 1}),
      quantized("com.microsoft.QLinearGlobalAveragePool<channels_last = 0>(x, s, z, s, z)",
                {1, 1, 1, 1}, {2.5}),
      quantized("com.microsoft.QLinearAveragePool<channels_last = 1, kernel_shape = [1, 2]>(x, s, "
                "z, s, z)",
                {1, 1, 1, 2}, {2, 3}),
      quantized("com.microsoft.QLinearConcat<axis = 0>(s, z, m, s, z, m, s, z)", {4, 2},
                {1, 2, 3, 4, 1, 2, 3, 4}),
      quantized("com.microsoft.QLinearWhere(c, m, s, z, z, s, z, s, z)", {2, 2}, {1, 0, 3, 0}),
      {13,
       constants,
       "y = com.microsoft.DynamicQuantizeMatMul(f, v, ws, wz, ws)",
       {1, 2},
       {1, 255.5}},
      {13,
       constants,
       "y = com.microsoft.MatMulIntegerToFloat(m, v, s, ws, z, wz)",
       {2, 2},
       {1, 2, 3, 4}},
  });
}

}  // namespace
}  // namespace octet::internal
