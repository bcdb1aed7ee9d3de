// Opening data through a recipe's dataloader.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_LOADER_H_
#define OCTET_TOOLKIT_DATA_SOURCES_LOADER_H_

#include "toolkit/data/sources/open.h"
#include "toolkit/settings/tree.h"

namespace octet::internal {

// Of a dataloader's section. Its key is its name, or "path". Absent if there is none.
const Tree& DatasetOf(const Tree& section);

// As OpenData.
absl::StatusOr<OpenedData> OpenWithLoader(const DataLoader& loader, const Data& data,
                                          std::span<const Port> inputs,
                                          const std::map<std::string, std::string>& metadata);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_LOADER_H_
