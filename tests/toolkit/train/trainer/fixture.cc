#include "tests/toolkit/train/trainer/fixture.h"

#include "graph/onnx/export.h"
#include "tests/support/graphs.h"

namespace octet::internal {

std::string TrainerTest::WriteModel(const std::string& text, size_t real_inputs) {
  Graph graph = ParseGraph(text);
  for (const Port& port : std::span(graph.inputs).subspan(real_inputs)) {
    graph.constants[port.name] = port.name.starts_with("var")
                                     ? RandomTensor(random_, *port.shape, 0.5, 2)
                                     : RandomTensor(random_, *port.shape, -0.5, 0.5);
  }
  graph.inputs.resize(real_inputs);
  return folder_.Write(graph.name + ".onnx", Must(ExportModel(graph)));
}

std::string TrainerTest::Doubler() {
  return WriteModel(
      "doubler (float[N,1] x) => (float[N,1] y) <float[1,1] w = {2}> { y = Gemm(x, w) }");
}

Data TrainerTest::One() const { return {.arrays = {{"x", two_}, {"labels", zero_}}}; }

std::string TrainerTest::Cnn() {
  return WriteModel(R"(
      cnn (float[N,3,6,6] x, float[16,3,3,3] w1, float[16] gamma, float[16] beta, float[16] mean,
           float[16] var, float[16,1,3,3] w2, float[16] b2, float[16,16,1,1] w3, float[4,16] w4,
           float[4] b4) => (float[N,4] y) {
        a = Conv<pads=[1,1,1,1]>(x, w1)
        b = BatchNormalization(a, gamma, beta, mean, var)
        c = Relu(b)
        d = Conv<pads=[1,1,1,1], group=16>(c, w2, b2)
        e = HardSwish(d)
        f = Conv(e, w3)
        g = Add(f, c)
        h = GlobalAveragePool(g)
        i = Flatten(h)
        [fc] y = Gemm<transB=1>(i, w4, b4)
      })");
}

Data TrainerTest::Images() const {
  return {.arrays = {{"x", images_}, {"labels", classes_}}, .batch = 4};
}

std::string TrainerTest::Finish(Trainer& trainer, const std::string& name) {
  Must(trainer.Run());
  Must(trainer.Save(folder_.Path(name)));
  return folder_.Path(name);
}

std::string TrainerTest::Train(const std::string& model, const Data& data,
                               const TrainOptions& options, const std::string& name) {
  Trainer trainer = Must(Trainer::Create(model, data, options));
  return Finish(trainer, name);
}

Tensor TrainerTest::Predict(const std::string& model, const Tensor& input) {
  return Must(Must(Model::Load(model, {.threads = 1})).Run({{"x", input}}))[0];
}

TrainOptions PlainSgd(double rate, int64_t steps, Loss loss) {
  return {.max_steps = steps,
          .shuffle = false,
          .optimizer = {.kind = OptimizerKind::kSgd,
                        .learning_rate = rate,
                        .schedule = RateSchedule::kConstant},
          .loss = loss,
          .threads = 1};
}

}  // namespace octet::internal
