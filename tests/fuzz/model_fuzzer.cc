// Imports, simplifies, plans and runs a model.
#include <algorithm>
#include <atomic>

#include "engine/packing.h"
#include "engine/ports.h"
#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/onnx/import.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {
namespace {

// Ones would fail the checks of attention's lengths, so a recorded case gets its own inputs, and a
// decoder empty caches. Undefined if it would be large.
Tensor InputFor(const Graph& graph, const Port& port) {
  if (const Tensor* recorded = graph.Constant("input:" + port.name)) return *recorded;
  Shape shape = port.shape.value_or(Shape{2, 3});
  const int positions = port.name.starts_with("past_") ? DeclaredPositionAxis(port) : -1;
  if (positions >= 0) shape[positions] = 0;
  std::ranges::replace(shape, -1, 3);
  if (!CheckShape(port.dtype, shape).ok() || Product(shape) > 1 << 14) return {};
  return Cast(MakeTensor(shape, std::vector<float>(Product(shape), 1)), port.dtype);
}

}  // namespace

void Fuzz(std::string_view bytes) {
  absl::StatusOr<Graph> graph = ImportModel(bytes);
  if (!graph.ok()) return;
  std::vector<Tensor> inputs;
  for (const Port& port : graph->inputs) inputs.push_back(InputFor(*graph, port));
  if (!Simplify(*graph).ok() || !std::ranges::all_of(inputs, &Tensor::defined)) return;
  PackWeights(*graph);
  // A valid model may take any time and memory, so a large plan or a long loop is cancelled.
  std::atomic<bool> cancel = false;
  int taps = 0;
  SessionOptions options{.threads = 1};
  ForEachGraph(*graph, [&](const Graph& each) {
    if (&each != &*graph && !each.inputs.empty()) options.taps.insert(each.inputs[0].name);
  });
  options.log = [&](bool, std::string_view message) {
    const size_t unit = message.find(" KiB");
    if (unit != std::string_view::npos && unit - message.rfind(' ', unit - 1) > 5) cancel = true;
  };
  const auto count_trips = [&](const Tap&) {
    return ++taps < 20 ? absl::OkStatus() : absl::CancelledError();
  };
  const auto session = Session::Create(*std::move(graph), options);
  if (session.ok())
    (*session)->Run(inputs, {.on_tap = count_trips, .cancel = &cancel}).IgnoreError();
}

}  // namespace octet::internal
