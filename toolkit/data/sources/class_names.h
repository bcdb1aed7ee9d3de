// Reading a model's class names, and looking labels up in them.
#ifndef OCTET_TOOLKIT_DATA_SOURCES_CLASS_NAMES_H_
#define OCTET_TOOLKIT_DATA_SOURCES_CLASS_NAMES_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/base/status.h"
#include "toolkit/data/sources/class_labels.h"

namespace octet::internal {

// The key under which training records class names in a model's metadata, as a JSON list.
inline constexpr char kClassNamesKey[] = "octet.classes";
std::string ToClassRecord(const std::vector<std::string>& names);

// One name a line, perhaps after its number. A .json or .yaml file holds a list, or a mapping
// between numbers and names, by itself or under a key as in a model's metadata.
absl::StatusOr<ClassNames> ReadClassFile(const std::string& path);

// Without names if the metadata has none.
ClassNames ClassNamesIn(const std::map<std::string, std::string>& metadata);

// Makes the list `count` long, if only a header or unused numbers are in the way.
void TrimToCount(int64_t count, std::vector<std::string>& names);

// For each class, the place of the one name that fits it best: exactly; or but for case and
// punctuation; or by a part, as "n01440764" and "tench" fit "n01440764 tench, Tinca tinca".
std::vector<std::optional<int64_t>> LookUpClasses(const std::vector<LabelClass>& classes,
                                                  const std::vector<std::string>& names);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_SOURCES_CLASS_NAMES_H_
