#include "tests/engine/harness.h"

#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace octet::internal {
namespace {

// Replaces each "result = NAME(arguments)", which starts a line.
template <typename Expand>
void ExpandMacro(std::string& text, const std::string& name, const Expand& expand) {
  const std::string marker = " = " + name + "(";
  for (size_t at = text.find(marker); at != std::string::npos; at = text.find(marker)) {
    const size_t start = text.find_last_of(" \n", at - 1) + 1;
    const size_t end = text.find(')', at);
    const std::vector<std::string> arguments =
        absl::StrSplit(text.substr(at + marker.size(), end - at - marker.size()), ", ");
    text.replace(start, end + 1 - start, expand(text.substr(start, at - start), arguments));
  }
}

}  // namespace

Graph MakeGraph(const std::string& inputs, std::string nodes) {
  std::vector<std::string> constants = {"float zero = {0}", "float six = {6}"};
  ExpandMacro(nodes, "QDQ",
              [&](const std::string& result, const std::vector<std::string>& arguments) {
                constants.push_back(absl::StrFormat("float %1$s_s = {%2$s}, %4$s %1$s_z = {%3$s}",
                                                    result, arguments[1], arguments[2],
                                                    arguments[2][0] == '-' ? "int8" : "uint8"));
                return absl::StrFormat(
                    "%1$s_q = QuantizeLinear(%2$s, %1$s_s, %1$s_z) %1$s = DequantizeLinear(%1$s_q, "
                    "%1$s_s, %1$s_z)",
                    result, arguments[0]);
              });
  ExpandMacro(
      nodes, "DQ", [&](const std::string& result, const std::vector<std::string>& arguments) {
        constants.push_back(absl::StrFormat("float %s_s = {%s}", result, arguments[1]));
        return absl::StrFormat("%1$s = DequantizeLinear(%2$s, %1$s_s)", result, arguments[0]);
      });
  Graph graph = ParseGraph(absl::StrFormat("g (%s) => (float[] y) <%s> {\n%s\n}", inputs,
                                           absl::StrJoin(constants, ", "), nodes));
  std::mt19937 random(1);
  std::erase_if(graph.inputs, [&](const Port& port) {
    if (!port.name.starts_with('w')) return false;
    const double limit = IsFloat(port.dtype) ? 0.5 : 32;
    graph.constants[port.name] = RandomTensor(
        random, *port.shape, port.name.starts_with("wpositive") ? 0.25 : -limit, limit, port.dtype);
    return true;
  });
  return graph;
}

std::string Outcome::Steps() const {
  return absl::StrJoin(profile, " ",
                       [](std::string* text, const StepProfile& step) { *text += step.op; });
}

Outcome RunBothWays(const Graph& graph, SessionOptions options) {
  std::mt19937 random(2);
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const Port& port : graph.inputs)
    inputs.push_back(
        RandomTensor(random, *port.shape, IsFloat(port.dtype) ? -1 : 0, 1, port.dtype));
  Outcome outcome;
  outcome.actual =
      Must(Must(Session::Create(graph, options))->Run(inputs, {.profile = &outcome.profile}))[0];
  options.reference = true;
  outcome.expected = Must(Must(Session::Create(graph, options))->Run(inputs))[0];
  return outcome;
}

}  // namespace octet::internal
