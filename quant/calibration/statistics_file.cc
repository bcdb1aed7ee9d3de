#include "quant/calibration/statistics_file.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/base/limits.h"

namespace octet::internal {
namespace {

constexpr std::string_view kMagic = "OCTETSTATS";
constexpr uint64_t kVersion = 1;
constexpr uint64_t kMaxCount = uint64_t{1} << 62;
constexpr uint64_t kMaxChannels = uint64_t{1} << 21;  // In all; each takes 2 KB of memory.

class Writer {
 public:
  void Number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }
  void Float(float value) { Number(std::bit_cast<uint32_t>(value)); }
  void Text(std::string_view text) {
    Number(text.size());
    bytes_ += text;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_{kMagic};
};

// After a failure, every read gives zero.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  uint64_t Number(uint64_t most = UINT64_MAX) {
    uint64_t value = 0;
    for (int shift = 0; ok_ && shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return Check(value <= most) ? value : 0;
    }
    ok_ = false;
    return 0;
  }
  // The number of items that follow, each of which takes a byte or more.
  uint64_t Length(uint64_t most = UINT64_MAX) {
    const uint64_t length = Number(most);
    return Check(length <= rest_.size()) ? length : 0;
  }
  float Float() { return std::bit_cast<float>(static_cast<uint32_t>(Number(UINT32_MAX))); }
  std::string Text() {
    const uint64_t length = Length();
    std::string text(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return text;
  }
  bool Check(bool condition) { return ok_ = ok_ && condition; }
  bool ok() const { return ok_; }
  size_t left() const { return rest_.size(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

void WriteHistogram(const Histogram& histogram, Writer& out) {
  out.Number(std::ranges::count_if(histogram.counts, [](int64_t count) { return count > 0; }));
  for (size_t bin = 0; bin < histogram.counts.size(); ++bin) {
    if (histogram.counts[bin] == 0) continue;
    out.Number(bin);
    out.Number(histogram.counts[bin]);
  }
  if (histogram.empty()) return;
  out.Float(histogram.min);
  out.Float(histogram.max);
}

void ReadHistogram(Reader& in, uint64_t& count_left, Histogram& histogram) {
  const uint64_t bins = in.Length(histogram.counts.size());
  for (uint64_t i = 0; i < bins; ++i) {
    int64_t& count = histogram.counts[in.Number(histogram.counts.size() - 1)];
    count = static_cast<int64_t>(in.Number(count_left));
    count_left -= count;
    in.Check(count > 0);
  }
  if (bins == 0) return;
  histogram.min = in.Float();
  histogram.max = in.Float();
  in.Check(std::isfinite(histogram.min) && std::isfinite(histogram.max) && !histogram.empty());
}

void ReadTensors(Reader& in, Statistics& statistics) {
  uint64_t channels_left = kMaxChannels;
  for (uint64_t left = in.Length(); left > 0 && in.ok(); --left) {
    TensorStatistics& tensor = statistics.tensors[in.Text()];
    tensor.axis = in.Number(1) == 0 ? 1 : -1;
    tensor.not_finite = static_cast<int64_t>(in.Number(kMaxCount));
    tensor.first_not_finite = in.Text();
    tensor.channels.assign(in.Length(channels_left), {});
    channels_left -= tensor.channels.size();
    in.Check(!tensor.channels.empty());
    uint64_t count_left = kMaxCount;
    for (Histogram& histogram : tensor.channels) ReadHistogram(in, count_left, histogram);
  }
}

// "sample 3 of /data/x.npz" becomes "sample 3 of x.npz".
std::string WithoutFolder(std::string origin) {
  while (origin.ends_with('/')) origin.pop_back();
  const size_t first = origin.find(" of /");
  if (first != std::string::npos) origin.replace(first, origin.rfind('/') + 1 - first, " of ");
  return origin;
}

}  // namespace

std::string SerializeStatistics(const Statistics& statistics) {
  Writer out;
  out.Number(kVersion);
  out.Number(statistics.model);
  out.Number(statistics.samples);
  out.Number(statistics.probe_hash);
  out.Number(statistics.probe_samples);
  out.Number(statistics.shapes.size());
  for (const auto& [name, shape] : statistics.shapes) {
    out.Text(name);
    out.Number(shape.size());
    for (const int64_t extent : shape) out.Number(extent);
  }
  out.Number(statistics.tensors.size());
  for (const auto& [name, tensor] : statistics.tensors) {
    out.Text(name);
    out.Number(tensor.axis == 1 ? 0 : 1);
    out.Number(tensor.not_finite);
    out.Text(WithoutFolder(tensor.first_not_finite));
    out.Number(tensor.channels.size());
    for (const Histogram& histogram : tensor.channels) WriteHistogram(histogram, out);
  }
  out.Number(HashBytes(out.bytes()));
  return out.bytes();
}

absl::StatusOr<Statistics> ParseStatistics(std::string_view bytes) {
  OCTET_REQUIRE(bytes.starts_with(kMagic), "not a statistics file; make one with --save-stats");
  Reader in(bytes.substr(kMagic.size()));
  const uint64_t version = in.Number();
  OCTET_REQUIRE(!in.ok() || version == kVersion, "statistics of format ", version,
                ", but this version of Octet reads format ", kVersion,
                "; calibrate again with data");
  Statistics statistics;
  statistics.model = in.Number();
  statistics.samples = static_cast<int64_t>(in.Number(kMaxCount));
  statistics.probe_hash = in.Number();
  statistics.probe_samples = static_cast<int64_t>(in.Number(kMaxCount));
  in.Check(statistics.samples > 0 && statistics.probe_samples > 0);
  for (uint64_t left = in.Length(); left > 0 && in.ok(); --left) {
    Shape& shape = statistics.shapes[in.Text()];
    shape.resize(in.Length(kMaxRank));
    for (int64_t& extent : shape) extent = static_cast<int64_t>(in.Number(kMaxTensorBytes));
    in.Check(CheckShape(DType::kFloat32, shape).ok());
  }
  ReadTensors(in, statistics);
  const uint64_t checksum = HashBytes(bytes.substr(0, bytes.size() - in.left()));
  OCTET_REQUIRE(in.Number() == checksum && in.ok() && in.left() == 0,
                "the statistics file is truncated or damaged; calibrate again with data");
  return statistics;
}

}  // namespace octet::internal
