// Loading and running an ONNX model.
//
//   auto model = octet::Model::Load("resnet50.int8.onnx", {.threads = 2});
//   if (!model) return Fail(model.error().message);
//   auto outputs = model->Run({{"image", octet::TensorView(pixels, {1, 3, 224, 224})}});
#ifndef OCTET_MODEL_H_
#define OCTET_MODEL_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "octet/result.h"
#include "octet/tensor.h"

namespace octet {

enum class LogLevel { kInfo = 0, kWarning = 1 };

// What runs convolutions and linear layers. Integer sums are exact with either.
enum class Backend {
  kAuto,    // The fastest kernel for each layer.
  kOneDnn,  // oneDNN, for every layer that it computes rightly.
};

struct ModelOptions {
  // Threads per run, the caller's included. 0 takes what the CPU mask and the container's quota
  // allow. Runs with several threads take turns, across all models, so that together they stay
  // within those CPUs. For the most throughput, choose 1 and call Run from several threads.
  int threads = 0;

  // A plan is made for each set of input shapes; the least recently used ones are dropped.
  int max_cached_plans = 16;

  // Gives up Winograd convolutions, which are faster but whose weights take 8 times the memory.
  bool low_memory = false;

  // May be called from any thread, but only during a call on the model.
  std::function<void(LogLevel, std::string_view)> log;

  Backend backend = Backend::kAuto;
};

// A declared input or output.
struct TensorInfo {
  std::string name;
  DType dtype = DType::kUndefined;
  std::optional<Shape> shape;  // Absent if the rank is unknown; -1 is a dynamic extent.
};

struct Input {
  std::string name;
  TensorView tensor;  // Read in place, during the call only.
};

struct InputShape {
  std::string name;
  Shape shape;
};

class State;  // These two are in <octet/state.h>.
struct StateOptions;

struct RunOptions {
  // Once another thread sets it, the run ends with kCancelled before its next kernel.
  const std::atomic<bool>* cancel = nullptr;

  // One of this model's states. The run then takes the state's inputs() and gives its outputs().
  State* state = nullptr;
};

// Immutable: every method may be called from any number of threads at once. Copies share one
// loaded model, which lives until the last of them is gone.
class OCTET_API Model {
 public:
  static Result<Model> Load(const std::string& path, const ModelOptions& options = {});

  // The bytes are not needed after the call. A model with external data must be loaded by path.
  static Result<Model> LoadFromMemory(const void* bytes, size_t size,
                                      const ModelOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  // An entry of the file's metadata, such as "octet.preprocess"; empty if there is none.
  std::string_view Metadata(const std::string& key) const;
  const std::map<std::string, std::string>& metadata() const;  // All entries.

  // What the file calls the axes of an input or output, such as "batch": "" for an axis without a
  // name. Empty if it names none of them.
  std::vector<std::string> DimensionNames(const std::string& tensor) const;

  // Takes every input once, in any order. Returns new tensors in the order of outputs().
  Result<std::vector<Tensor>> Run(const std::vector<Input>& inputs,
                                  const RunOptions& options = {}) const;

  // Writes to the caller's tensors, one per entry of outputs(). They must have the right types and
  // shapes, and overlap no input. An undefined tensor is replaced by a new one, so a vector of
  // those can be filled by a first call and reused by later ones.
  Result<void> RunInto(const std::vector<Input>& inputs, std::vector<Tensor>& outputs,
                       const RunOptions& options = {}) const;

  // Runs once on zeros, so that a later run with these shapes neither plans nor packs weights.
  // Inputs with a fixed shape may be left out.
  Result<void> WarmUp(const std::vector<InputShape>& shapes = {}) const;

  // A state for one stream of calls. It fails if there is nothing to hold.
  Result<State> NewState() const;
  Result<State> NewState(const StateOptions& options) const;

 private:
  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

}  // namespace octet

#endif  // OCTET_MODEL_H_
