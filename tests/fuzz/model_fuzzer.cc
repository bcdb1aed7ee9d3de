// Imports, simplifies, plans and runs a model.
#include <algorithm>
#include <atomic>

#include "engine/session.h"
#include "engine/simplify.h"
#include "graph/onnx/import.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) {
  absl::StatusOr<Graph> graph = ImportModel(bytes);
  if (!graph.ok() || !Simplify(*graph).ok()) return;
  std::vector<Tensor> inputs;
  for (const Port& port : graph->inputs) {
    Shape shape = port.shape.value_or(Shape{2, 3});
    std::ranges::replace(shape, -1, 3);
    if (!CheckShape(port.dtype, shape).ok() || Product(shape) > 1 << 14) return;
    inputs.push_back(Cast(MakeTensor(shape, std::vector<float>(Product(shape), 1)), port.dtype));
  }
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
