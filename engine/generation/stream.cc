#include "engine/generation/stream.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "engine/generation/cache.h"
#include "engine/generation/sites.h"
#include "engine/ports.h"

namespace octet::internal {
namespace {

constexpr std::string_view kPast = "past_key_values.";
constexpr std::string_view kPresent = "present.";
constexpr int64_t kMaxCapacity = int64_t{1} << 24;

absl::StatusOr<size_t> FindPort(const std::vector<Port>& ports, const std::string& name,
                                std::string_view kind) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  const auto append_name = [](std::string* text, const Port& port) { *text += port.name; };
  return Invalid("the model has no ", kind, " '", name, "'; its ", kind,
                 "s are: ", absl::StrJoin(ports, ", ", append_name));
}

void AddNamedPairs(const Graph& graph, std::vector<FedInput>& pairs) {
  for (const Port& port : graph.inputs) {
    if (!port.name.starts_with(kPast) || std::ranges::count(pairs, port.name, &FedInput::input) > 0)
      continue;
    const std::string output = absl::StrCat(kPresent, port.name.substr(kPast.size()));
    if (std::ranges::count(graph.outputs, output, &Port::name) > 0)
      pairs.push_back({port.name, output});
  }
}

// The axis of the positions; -1 if the input is no cache.
int PositionAxis(const GraphIndex& index, const Port& input, const std::string& output) {
  const int axis = GrowingAxis(index, input, output);
  return axis < 0 && input.name.starts_with(kPast) ? DeclaredPositionAxis(input) : axis;
}

// The extent that the call's inputs give to a named dimension.
std::optional<int64_t> NamedExtent(const Graph& graph, std::span<const Tensor> inputs,
                                   const std::string& name) {
  for (size_t i = 0; !name.empty() && i < inputs.size(); ++i) {
    const std::vector<std::string>& names = graph.inputs[i].dimension_names;
    const auto axis = std::ranges::find(names, name) - names.begin();
    if (axis < std::ssize(names) && axis < inputs[i].rank()) return inputs[i].shape()[axis];
  }
  return std::nullopt;
}

// Zeros, with no position along `axis`. The first other dynamic extent is the batch.
absl::StatusOr<Tensor> Zeros(const Graph& graph, std::span<const Tensor> inputs, const Port& port,
                             int axis) {
  const auto unknown = [&] {
    return Invalid("the first value of input '", port.name, "', ", Describe(port),
                   ", has no certain shape; give its pair an initial value");
  };
  if (!port.shape) return unknown();
  const auto leading = std::ranges::find_if(inputs, [](const Tensor& t) { return t.rank() > 1; });
  std::optional<int64_t> batch = leading != inputs.end() ? leading->shape()[0] : 1;
  Shape shape = *port.shape;
  if (axis >= 0) shape[axis] = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] >= 0) continue;
    std::optional<int64_t> extent = std::exchange(batch, std::nullopt);
    if (!port.dimension_names.empty()) {
      if (const auto named = NamedExtent(graph, inputs, port.dimension_names[i])) extent = named;
    }
    if (!extent) return unknown();
    shape[i] = *extent;
  }
  OCTET_RETURN_IF_ERROR(CheckShape(port.dtype, shape));
  return Tensor(port.dtype, shape);
}

}  // namespace

struct Stream::Held {
  size_t input;
  size_t output;
  Tensor initial;
  int axis;
  // It holds an encoder's keys or values: the first call fills it, and later ones leave it alone.
  bool of_encoder;
  std::unique_ptr<Cache> cache;  // If it has an axis of positions; otherwise it is
  Tensor value;                  // this.

  bool grows() const { return cache != nullptr && !of_encoder; }
  void Assign(Tensor contents) {
    if (cache != nullptr) return cache->Assign(std::move(contents));
    value = std::move(contents);
  }
};

Stream::Stream(const Session& session, int64_t capacity)
    : session_(session), capacity_(capacity), holds_output_(session.graph().outputs.size()) {}

Stream::~Stream() = default;

absl::StatusOr<std::unique_ptr<Stream>> Stream::Create(const Session& session, int64_t capacity,
                                                       std::vector<FedInput> pairs) {
  OCTET_REQUIRE(capacity > 0 && capacity <= kMaxCapacity, "the capacity is ", capacity,
                "; choose 1 to ", kMaxCapacity, " positions");
  const Graph& graph = session.graph();
  AddNamedPairs(graph, pairs);
  OCTET_REQUIRE(!pairs.empty(), "no input named ", kPast, "* has an output named ", kPresent,
                "*; name the inputs that a state should hold, with the outputs that feed them");
  std::unique_ptr<Stream> stream(new Stream(session, capacity));
  const GraphIndex index(graph);
  for (const FedInput& pair : pairs) OCTET_RETURN_IF_ERROR(stream->Hold(pair, index));
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Port& port = graph.inputs[i];
    if (port.name == "use_cache_branch" && port.dtype == DType::kBool && !stream->HoldsInput(i))
      stream->switch_ = i;
  }
  return stream;
}

absl::Status Stream::Hold(const FedInput& pair, const GraphIndex& index) {
  const Graph& graph = session_.graph();
  OCTET_ASSIGN_OR_RETURN(const size_t input, FindPort(graph.inputs, pair.input, "input"));
  OCTET_ASSIGN_OR_RETURN(const size_t output, FindPort(graph.outputs, pair.output, "output"));
  const Port& port = graph.inputs[input];
  OCTET_REQUIRE(!HoldsInput(input), "input '", pair.input, "' is in two pairs");
  OCTET_REQUIRE(!HoldsOutput(output), "output '", pair.output, "' is in two pairs");
  OCTET_REQUIRE(graph.outputs[output].dtype == port.dtype, "output '", pair.output, "' is ",
                Describe(graph.outputs[output]), ", and cannot feed input '", pair.input, "', ",
                Describe(port));
  Held held{.input = input,
            .output = output,
            .axis = PositionAxis(index, port, pair.output),
            .of_encoder =
                pair.input.starts_with(kPast) && pair.input.find(".encoder.") != std::string::npos};
  if (held.axis >= 0) held.cache = std::make_unique<Cache>(held.axis, capacity_, output);
  if (pair.initial.defined()) {
    OCTET_REQUIRE(Fits(port, pair.initial), "the initial value of input '", pair.input, "' is ",
                  Describe(pair.initial), ", but the model takes ", Describe(port));
    OCTET_RETURN_IF_ERROR(CheckShape(pair.initial.dtype(), pair.initial.shape()));
    OCTET_REQUIRE(HasData(pair.initial) || pair.initial.size() == 0, "the initial value of input '",
                  pair.input, "' is a null pointer");
    if (held.grows()) OCTET_RETURN_IF_ERROR(held.cache->CheckRoom(pair.initial));
    held.initial = Clone(pair.initial);
  }
  holds_output_[output] = true;
  held_.push_back(std::move(held));
  return absl::OkStatus();
}

bool Stream::HoldsInput(size_t input) const {
  return std::ranges::count(held_, input, &Held::input) > 0;
}

bool Stream::HoldsOutput(size_t output) const { return holds_output_[output]; }

int64_t Stream::length() const {
  const auto held = std::ranges::find_if(held_, &Held::grows);
  if (held == held_.end()) return 0;
  if (started_) return held->cache->length();
  return held->initial.defined() ? held->initial.shape()[held->axis] : 0;
}

absl::Status Stream::Start(std::span<const Tensor> inputs) {
  const Graph& graph = session_.graph();
  for (Held& held : held_) {
    OCTET_ASSIGN_OR_RETURN(Tensor first,
                           held.initial.defined()
                               ? held.initial
                               : Zeros(graph, inputs, graph.inputs[held.input], held.axis));
    held.Assign(std::move(first));
  }
  return absl::OkStatus();
}

absl::Status Stream::Keep(std::vector<Tensor>& outputs) {
  const Graph& graph = session_.graph();
  const auto stays = [&](const Held& held) {
    return held.of_encoder && outputs[held.output].size() == 0;
  };
  for (const Held& held : held_) {
    const Tensor& output = outputs[held.output];
    const Port& port = graph.inputs[held.input];
    OCTET_REQUIRE(stays(held) || Fits(port, output), "output '", graph.outputs[held.output].name,
                  "' is ", Describe(output), ", and cannot feed input '", port.name, "', ",
                  Describe(port));
    if (held.grows()) OCTET_RETURN_IF_ERROR(held.cache->CheckRoom(output));
  }
  for (Held& held : held_) {
    Tensor& output = outputs[held.output];
    if (stays(held)) continue;
    if (HasData(output)) {
      held.Assign(std::move(output));
    } else {
      held.cache->SetLength(output.shape()[held.axis]);
    }
  }
  started_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> Stream::Run(std::vector<Tensor> inputs, RunOptions options) {
  const size_t given = holds_output_.size() - held_.size();
  OCTET_REQUIRE(options.outputs.empty() || options.outputs.size() == given,
                "with this state the model gives ", given, " outputs, not ",
                options.outputs.size());
  std::vector<Tensor> targets(options.outputs.empty() ? 0 : holds_output_.size());
  for (size_t i = 0, next = 0; i < targets.size(); ++i) {
    if (!holds_output_[i]) targets[i] = options.outputs[next++];
  }
  options.outputs = targets;

  if (!started_) OCTET_RETURN_IF_ERROR(Start(inputs));
  std::vector<Cache*> caches(inputs.size());
  for (const Held& held : held_) {
    const Cache* const cache = caches[held.input] = held.cache.get();
    inputs[held.input] =
        cache != nullptr ? Placeholder(cache->type().dtype(), cache->type().shape()) : held.value;
  }
  if (switch_ && !inputs[*switch_].defined()) {
    const std::optional<Shape>& declared = session_.graph().inputs[*switch_].shape;
    inputs[*switch_] = MakeScalar(length() > 0).Reshaped(Shape(declared ? declared->size() : 1, 1));
  }
  absl::StatusOr<std::vector<Tensor>> outputs = session_.Run(inputs, options, caches);
  if (absl::IsInvalidArgument(outputs.status()) && length() > 0)
    return WithContext(outputs, absl::StrCat("with ", length(), " positions in the state"));
  OCTET_RETURN_IF_ERROR(outputs.status());
  OCTET_RETURN_IF_ERROR(Keep(*outputs));
  std::vector<Tensor> results;
  for (size_t i = 0; i < outputs->size(); ++i) {
    if (!holds_output_[i]) results.push_back(std::move((*outputs)[i]));
  }
  return results;
}

absl::Status Stream::Truncate(int64_t length) {
  OCTET_REQUIRE(length >= 0 && length <= this->length(), "cannot cut the state back to ", length,
                " positions, since it holds ", this->length());
  if (length == 0) Reset();
  if (length == 0 || length == this->length()) return absl::OkStatus();
  OCTET_REQUIRE(started_, "initial values cannot be cut back before the first call");
  for (const Held& held : held_) {
    OCTET_REQUIRE(held.of_encoder || (held.grows() && held.cache->length() == this->length()),
                  "input '", session_.graph().inputs[held.input].name,
                  "' does not keep every position, so the state can only be reset");
  }
  for (Held& held : held_) {
    if (held.grows()) held.cache->SetLength(length);
  }
  return absl::OkStatus();
}

}  // namespace octet::internal
