// Opening data for all ranks of a team.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_SHARED_H_
#define OCTET_TOOLKIT_DATA_SOURCES_SHARED_H_

#include "toolkit/data/sources/open.h"

namespace octet::internal {

// OpenData, after which each batch is read by its owner alone. It refuses a rank with other data,
// as far as counts, file sizes, the first batch and spot checks of the named files show.
absl::StatusOr<OpenedData> OpenSharedData(const Data& data, std::span<const Port> inputs,
                                          const std::map<std::string, std::string>& metadata = {});

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_SHARED_H_
