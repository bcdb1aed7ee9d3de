// Runs a graph.
#ifndef OCTET_ENGINE_SESSION_H_
#define OCTET_ENGINE_SESSION_H_

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/base/cpu.h"
#include "graph/ir/graph.h"

namespace octet::internal {

struct SessionOptions {
  int threads = 0;               // 0: AvailableCpus().
  int max_cached_plans = 16;     // Plans are made for concrete input shapes.
  Isa isa = DetectIsa();         // A lower one caps Octet's own kernels, not oneDNN's.
  bool own_int8_kernels = true;  // See KernelContext.
  bool winograd = true;
  // Runs node by node on the portable kernels, with nothing fused: the oracle of the tests.
  bool reference = false;
  // Values to show to RunOptions::on_tap, at any depth of subgraph. Nothing fuses across them.
  std::set<std::string> taps;
};

// A tapped value, valid during the callback only.
struct Tap {
  const std::string& name;
  const Tensor& stored;  // As it lies in memory: axis i of it is axis order[i] of the value.
  const Shape& order;

  // A row-major copy, in the value's own shape.
  Tensor Copy() const;
};

// One executed kernel.
struct StepProfile {
  std::string node;  // The node that leads it. A copy or conversion bears the name of its reader.
  std::string op;    // Such as "Conv+Add+Relu", or "Reorder".
  std::string kernel;
  bool int8 = false;  // The multiply-adds, or else the data moved, are 8-bit.
  int64_t multiply_adds = 0;
  double seconds = 0;
};

struct RunOptions {
  // Called on the caller's thread as soon as a value exists, inside the run's ThreadScope.
  std::function<absl::Status(const Tap&)> on_tap;
  std::vector<StepProfile>* profile = nullptr;  // Appended to.
  const std::atomic<bool>* cancel = nullptr;    // Looked at between kernels.
  // Empty, or one per graph output. A defined tensor receives that output, and must match it.
  std::span<const Tensor> outputs;
};

// Immutable, and safe to run from any number of threads.
class Session {
 public:
  // Runs the graph as it is: call Simplify first.
  static absl::StatusOr<std::unique_ptr<Session>> Create(Graph graph, SessionOptions options = {});
  ~Session();

  // One tensor per graph input, in order; returns one per graph output.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                          const RunOptions& options = {}) const;

  const Graph& graph() const;
  int threads() const;
  // How many weights have been packed so far.
  int64_t pack_count() const;

 private:
  struct State;
  explicit Session(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_SESSION_H_
