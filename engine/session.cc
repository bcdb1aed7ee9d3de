#include "engine/session.h"

#include <utility>

#include "engine/environment.h"
#include "engine/generation/cache.h"
#include "engine/generation/decoder.h"
#include "engine/ports.h"
#include "engine/program.h"
#include "graph/ir/verifier.h"
#include "kernels/parallel.h"

namespace octet::internal {
namespace {

constexpr int kMaxThreads = 1024;

absl::Status CheckInput(const Port& port, const Tensor& input, bool is_cache) {
  OCTET_REQUIRE(Fits(port, input), "input '", port.name, "' is ", Describe(input),
                ", but the model takes ", Describe(port));
  OCTET_RETURN_IF_ERROR(CheckShape(input.dtype(), input.shape()));
  OCTET_REQUIRE(is_cache || HasData(input) || input.size() == 0, "input '", port.name,
                "' is a null pointer");
  return absl::OkStatus();
}

}  // namespace

struct Session::State {
  State(Graph source, SessionOptions options)
      : graph(std::move(source)),
        environment{std::move(options)},
        program(graph, environment),
        decoders(Decoder::Find(graph, environment)) {}

  // No result shares its memory, unless with its target.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs, const RunOptions& options,
                                          std::span<Cache* const> caches) const {
    for (const std::unique_ptr<const Decoder>& decoder : decoders) {
      OCTET_ASSIGN_OR_RETURN(auto outputs, decoder->Run(inputs, options, caches));
      if (outputs) return *std::move(outputs);
    }
    std::vector<Tensor> dense;
    dense.reserve(caches.size());
    for (size_t i = 0; i < caches.size(); ++i)
      dense.push_back(caches[i] != nullptr ? caches[i]->Dense() : inputs[i]);
    OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                           program.Run(caches.empty() ? inputs : dense, options.outputs, options));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!program.OwnsOutput(i) && (options.outputs.empty() || !options.outputs[i].defined()))
        outputs[i] = Clone(outputs[i]);
    }
    return outputs;
  }

  const Graph graph;
  Environment environment;
  const Program program;
  const std::vector<std::unique_ptr<const Decoder>> decoders;
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::~Session() = default;

absl::StatusOr<std::unique_ptr<Session>> Session::Create(Graph graph, SessionOptions options) {
  OCTET_REQUIRE(options.threads >= 0 && options.threads <= kMaxThreads, "the thread count is ",
                options.threads, "; choose 1 to ", kMaxThreads, ", or 0 for all CPUs");
  if (options.threads == 0) options.threads = AvailableCpus();
  OCTET_RETURN_IF_ERROR(Verify(graph));
  return std::unique_ptr<Session>(
      new Session(std::make_unique<State>(std::move(graph), std::move(options))));
}

absl::StatusOr<std::vector<Tensor>> Session::Run(std::span<const Tensor> inputs,
                                                 const RunOptions& options) const {
  return Run(inputs, options, {});
}

absl::StatusOr<std::vector<Tensor>> Session::Run(std::span<const Tensor> inputs,
                                                 const RunOptions& options,
                                                 std::span<Cache* const> caches) const {
  const Graph& source = graph();
  OCTET_REQUIRE(inputs.size() == source.inputs.size(), "the model takes ", source.inputs.size(),
                " inputs, not ", inputs.size());
  OCTET_REQUIRE(options.outputs.empty() || options.outputs.size() == source.outputs.size(),
                "the model gives ", source.outputs.size(), " outputs, not ",
                options.outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    OCTET_RETURN_IF_ERROR(
        CheckInput(source.inputs[i], inputs[i], !caches.empty() && caches[i] != nullptr));
  }
  for (const Tensor& target : options.outputs)
    OCTET_REQUIRE(HasData(target) || target.size() == 0, "an output buffer is a null pointer");

  const ThreadScope scope(threads());
  OCTET_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, state_->Run(inputs, options, caches));
  for (size_t i = 0; i < outputs.size(); ++i) {
    Tensor target = options.outputs.empty() ? Tensor() : options.outputs[i];
    if (!target.defined()) continue;
    OCTET_REQUIRE(target.dtype() == outputs[i].dtype() && target.shape() == outputs[i].shape(),
                  "output '", source.outputs[i].name, "' is ", Describe(outputs[i]),
                  ", but its buffer is ", Describe(target));
    if (target.data() != outputs[i].data()) CastInto(outputs[i], target);
    outputs[i] = std::move(target);
  }
  return outputs;
}

const Graph& Session::graph() const { return state_->graph; }
int Session::threads() const { return state_->environment.options.threads; }
int64_t Session::pack_count() const { return state_->environment.weights.pack_count(); }

}  // namespace octet::internal
