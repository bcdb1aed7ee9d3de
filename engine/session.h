// Runs a graph.
#ifndef OCTET_ENGINE_SESSION_H_
#define OCTET_ENGINE_SESSION_H_

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/plan/run_options.h"
#include "graph/base/cpu.h"
#include "graph/ir/graph.h"

namespace octet::internal {

class Cache;

struct SessionOptions {
  int threads = 0;             // 0: AvailableCpus().
  int max_cached_plans = 16;   // Plans are made for concrete input shapes.
  Isa isa = DetectIsa();       // Of Octet's own kernels, not oneDNN's. It must be one that CanRun.
  bool prefer_onednn = false;  // See KernelContext.
  bool winograd = true;
  // Runs node by node on the portable kernels, with nothing fused: the oracle of the tests.
  bool reference = false;
  // Values to show to RunOptions::on_tap, at any depth of subgraph. Nothing fuses across them.
  std::set<std::string> taps;
  // Told of each new plan, and warned of each layer on a slow reference kernel.
  std::function<void(bool warning, std::string_view message)> log;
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

  // The same, with one entry of `caches` per graph input. Where that is not null, it stands for the
  // input, which is a placeholder. If the run has grown a cache in place, the output that would
  // repeat it is a placeholder too, and the caller sets the cache's length from that.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs, const RunOptions& options,
                                          std::span<Cache* const> caches) const;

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
