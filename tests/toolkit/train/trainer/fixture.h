// Small models and data for training runs.
#ifndef OCTET_TESTS_TOOLKIT_TRAIN_TRAINER_FIXTURE_H_
#define OCTET_TESTS_TOOLKIT_TRAIN_TRAINER_FIXTURE_H_

#include <random>
#include <string>

#include "engine/api/boundary.h"
#include "graph/ir/graph.h"
#include "octet/train.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/tensors.h"

namespace octet {

// For FailsWith, which finds it by its argument.
template <typename T>
absl::Status StatusOf(const Result<T>& result) {
  return result ? absl::OkStatus() : internal::ToStatus(result.error());
}

}  // namespace octet

namespace octet::internal {

template <typename T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

inline void Must(const Result<void>& result) {
  if (!result) throw std::runtime_error(result.error().message);
}

class TrainerTest : public testing::Test {
 protected:
  // Writes a model in ONNX's text syntax. Its inputs after the first `real_inputs` become random
  // weights, positive ones if their names start with "var". Returns the path.
  std::string WriteModel(const std::string& text, size_t real_inputs = 1);

  // y = w x with w = 2, and the one sample x = 2 with the label 0.
  std::string Doubler();
  Data One() const;

  // Conv-BN-ReLU, a depthwise convolution, a residual and a linear layer "fc"; and 16 samples.
  std::string Cnn();
  Data Images() const;

  // Runs to the end, and returns the path of the model.
  std::string Finish(Trainer& trainer, const std::string& name = "out.onnx");
  std::string Train(const std::string& model, const Data& data, const TrainOptions& options,
                    const std::string& name = "out.onnx");
  static Tensor Predict(const std::string& model, const Tensor& input);

  ScratchFolder folder_;
  std::mt19937 random_{7};
  Tensor two_ = MakeTensor<float>({1, 1}, {2});
  Tensor zero_ = MakeTensor<float>({1, 1}, {0});
  Tensor images_ = RandomTensor(random_, {16, 3, 6, 6});
  Tensor classes_ = RandomTensor(random_, {16}, 0, 3, DType::kInt64);
};

// One SGD step after another at a constant rate, on one thread.
TrainOptions PlainSgd(double rate, int64_t steps, Loss loss = Loss::kAuto);

}  // namespace octet::internal

#endif  // OCTET_TESTS_TOOLKIT_TRAIN_TRAINER_FIXTURE_H_
