#include "quant/calibration/statistics.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace octet::internal {
namespace {

constexpr int64_t kMaxCount = int64_t{1} << 62;

uint64_t HashAttribute(const Attribute& attribute, uint64_t seed) {
  return std::visit(
      [seed]<typename T>(const T& value) {
        if constexpr (std::is_arithmetic_v<T>) {
          return HashTensor(MakeScalar(value), seed);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return HashBytes(value, seed);
        } else if constexpr (std::is_same_v<T, Tensor>) {
          return HashTensor(value, seed);
        } else if constexpr (std::is_same_v<T, Subgraph>) {
          return seed;
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          uint64_t hash = seed;
          for (const std::string& text : value) hash = HashBytes(text, hash);
          return hash;
        } else {
          return HashTensor(MakeVector(value), seed);
        }
      },
      attribute);
}

// The first few sentences, and how many more there are.
void AppendSome(const std::vector<std::string>& sentences, std::string_view kind,
                std::vector<std::string>& to) {
  constexpr size_t kShown = 3;
  to.insert(to.end(), sentences.begin(), sentences.begin() + std::min(kShown, sentences.size()));
  if (sentences.size() > kShown)
    to.push_back(absl::StrCat(sentences.size() - kShown, " more tensors ", kind));
}

}  // namespace

int64_t TensorStatistics::count() const {
  int64_t sum = 0;
  for (const Histogram& channel : channels) sum += channel.total();
  return sum;
}

float TensorStatistics::min() const {
  return std::ranges::min_element(channels, {}, &Histogram::min)->min;
}
float TensorStatistics::max() const {
  return std::ranges::max_element(channels, {}, &Histogram::max)->max;
}

absl::Status Statistics::Merge(const Statistics& other) {
  OCTET_REQUIRE(model == other.model,
                "the statistics were collected on another model, or the model has changed since; "
                "calibrate again with data");
  OCTET_REQUIRE(other.samples < kMaxCount - samples, "the sample count overflows");
  samples += other.samples;
  if (other.probe_hash < probe_hash || shapes.empty()) {
    probe_hash = other.probe_hash;
    probe_samples = other.probe_samples;
    shapes = other.shapes;
  }
  for (const auto& [name, theirs] : other.tensors) {
    const auto [entry, is_new] = tensors.try_emplace(name, theirs);
    if (is_new) continue;
    TensorStatistics& ours = entry->second;
    OCTET_REQUIRE(ours.channels.size() == theirs.channels.size() && ours.axis == theirs.axis,
                  "the statistics disagree on the channels of tensor '", name, "'");
    OCTET_REQUIRE(theirs.count() < kMaxCount - ours.count() &&
                      theirs.not_finite < kMaxCount - ours.not_finite,
                  "the counts of tensor '", name, "' overflow");
    for (size_t c = 0; c < ours.channels.size(); ++c) ours.channels[c].Merge(theirs.channels[c]);
    if (ours.not_finite == 0) ours.first_not_finite = theirs.first_not_finite;
    ours.not_finite += theirs.not_finite;
  }
  return absl::OkStatus();
}

uint64_t HashBytes(std::string_view bytes, uint64_t seed) {
  const auto mix = [](uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    return state ^ (state >> 29);
  };
  uint64_t hash = mix(seed + 1, bytes.size());
  uint64_t word = 0;
  for (; bytes.size() >= sizeof(word); bytes.remove_prefix(sizeof(word))) {
    std::memcpy(&word, bytes.data(), sizeof(word));
    hash = mix(hash, word);
  }
  for (const char byte : bytes) hash = mix(hash, static_cast<uint8_t>(byte));
  return mix(hash, hash >> 32);
}

uint64_t HashTensor(const Tensor& tensor, uint64_t seed) {
  return HashBytes({tensor.data<char>(), tensor.bytes()}, HashBytes(Describe(tensor), seed));
}

uint64_t ModelFingerprint(const Graph& graph) {
  uint64_t hash = 0;
  ForEachGraph(graph, [&hash](const Graph& each) {
    for (const Port& port : each.inputs) hash = HashBytes(port.name, hash);
    for (const Port& port : each.outputs) hash = HashBytes(port.name, hash);
    for (const auto& [name, value] : each.constants)
      hash = HashTensor(value, HashBytes(name, hash));
    for (const Node& node : each.nodes) {
      hash = HashBytes(node.op.type, hash);
      for (const std::string& value : node.inputs) hash = HashBytes(value, hash);
      for (const std::string& value : node.outputs) hash = HashBytes(value, hash);
      for (const auto& [name, value] : node.op.attributes)
        hash = HashAttribute(value, HashBytes(name, hash));
    }
  });
  return hash;
}

std::vector<std::string> DescribeAnomalies(const Statistics& statistics, const Graph& graph) {
  std::vector<std::string> not_finite;
  std::vector<std::string> blank;
  const auto check = [&](const std::string& name) {
    const auto found = statistics.tensors.find(name);
    if (found == statistics.tensors.end()) return;
    const TensorStatistics& tensor = found->second;
    if (tensor.not_finite > 0) {
      not_finite.push_back(absl::StrCat(
          "tensor '", name, "' held ", tensor.not_finite, " NaN or infinite values, first in ",
          tensor.first_not_finite, "; they were left out of its range"));
    } else if (tensor.count() == 0 && statistics.shapes.contains(name)) {
      blank.push_back(absl::StrCat("tensor '", name, "' was empty throughout calibration"));
    } else if (tensor.min() == 0 && tensor.max() == 0) {
      blank.push_back(absl::StrCat("tensor '", name, "' was zero throughout calibration"));
    }
  };
  ForEachGraph(graph, [&](const Graph& each) {
    for (const Port& port : each.inputs) check(port.name);
    for (const Node& node : each.nodes) std::ranges::for_each(node.outputs, check);
  });
  std::vector<std::string> sentences;
  AppendSome(not_finite, "held NaN or infinite values", sentences);
  AppendSome(blank, "were empty or zero throughout calibration", sentences);
  return sentences;
}

}  // namespace octet::internal
