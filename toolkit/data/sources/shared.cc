#include "toolkit/data/sources/shared.h"

#include <filesystem>

#include "graph/base/files.h"
#include "quant/calibration/statistics.h"
#include "quant/team/shares.h"

namespace octet::internal {
namespace {

// Of evenly spaced blocks, which cover up to 4 MB. The last holds the checksums of an .npz.
uint64_t HashSpots(std::string_view bytes, uint64_t hash) {
  constexpr size_t kBlock = 64 << 10;
  constexpr size_t kBlocks = 64;
  const size_t stride = std::max(bytes.size() / kBlocks, kBlock);
  for (size_t first = 0; first < bytes.size(); first += stride)
    hash = HashBytes(bytes.substr(first, kBlock), hash);
  return HashBytes(bytes.substr(bytes.size() - std::min(bytes.size(), kBlock)), hash);
}

absl::StatusOr<uint64_t> Fingerprint(const Data& data, const OpenedData& opened) {
  const Dataset& dataset = *opened.dataset;
  uint64_t hash = HashBytes(
      absl::StrCat(dataset.batch_count(), " ", dataset.sample_count(), opened.preprocess_record));
  std::error_code error;
  for (const std::string& path : opened.files)
    hash = HashTensor(MakeScalar<uint64_t>(std::filesystem::file_size(path, error)), hash);
  for (const std::string& path : PathsOf(data)) {
    if (!std::filesystem::is_regular_file(path, error)) continue;
    OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
    hash = HashSpots(file->bytes(), hash);
  }
  for (const auto& [name, view] : data.arrays)
    hash = HashSpots(
        {static_cast<const char*>(view.data), Product(view.shape) * SizeOf(view.dtype)}, hash);
  OCTET_ASSIGN_OR_RETURN(const Batch first, dataset.Read(0));
  for (const Tensor& input : first.inputs) hash = HashTensor(input, hash);
  return HashTensor(first.labels, hash);
}

}  // namespace

absl::StatusOr<OpenedData> OpenSharedData(const Data& data, std::span<const Port> inputs,
                                          const std::map<std::string, std::string>& metadata) {
  Team& team = Team::Current();
  if (team.size() == 1) return OpenData(data, inputs, metadata);
  OpenedData opened;
  OCTET_RETURN_IF_ERROR(team.Together([&]() -> absl::Status {
    OCTET_ASSIGN_OR_RETURN(opened, OpenData(data, inputs, metadata));
    OCTET_ASSIGN_OR_RETURN(const uint64_t hash, Fingerprint(data, opened));
    return WithContext(team.RequireSame("other data", hash),
                       DataName(data).empty() ? "the data" : DataName(data));
  }));
  opened.dataset = ReadByOwners(std::move(opened.dataset));
  return opened;
}

}  // namespace octet::internal
