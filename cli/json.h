// What each command prints with --json. Only json.cc sees the JSON library, which compiles slowly.
#ifndef OCTET_CLI_JSON_H_
#define OCTET_CLI_JSON_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nlohmann/json_fwd.hpp"
#include "octet/inspect.h"
#include "octet/recipe.h"

namespace octet::internal {

using Json = std::shared_ptr<nlohmann::ordered_json>;

// JSON has no infinity: that of a perfect SQNR is written as 999, and NaN as null. Bytes that are
// not UTF-8 become U+FFFD.
std::string Dump(const Json& json, const std::vector<std::string>& warnings);

Json BenchJson(const std::vector<std::string>& models, const BenchmarkReport& report,
               bool profiled);
Json CalibrateJson(const std::string& model, const std::string& output, const CheckedModel& result);
Json ConvertJson(const std::string& output);
Json EvalJson(const std::vector<std::string>& models, const Evaluation& evaluation);
Json InspectJson(const std::string& model, const ModelInfo& info);
Json RecipeJson(const std::string& path, const Recipe& recipe);
Json RunJson(const std::string& output, const SavedOutputs& saved);
Json TrainJson(const std::string& model, const std::string& output, const TrainReport& report,
               std::optional<double> sparsity);
Json TuneJson(const std::string& model, const std::string& output, const TuneReport& report);

}  // namespace octet::internal

#endif  // OCTET_CLI_JSON_H_
