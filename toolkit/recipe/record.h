// The recipe that a model records, from which `calibrate` makes the same bytes again.
#ifndef OCTET_TOOLKIT_RECIPE_RECORD_H_
#define OCTET_TOOLKIT_RECIPE_RECORD_H_

#include <map>
#include <string>

#include "quant/algorithms/calibration.h"
#include "toolkit/data/sources/open.h"
#include "toolkit/recipe/schema.h"

namespace octet::internal {

// In a model's metadata.
inline constexpr char kRecipeKey[] = "octet.recipe";
// The value of `recipe_version`.
inline constexpr int kRecipeVersion = 1;

// `options` are as the caller gave them, before ExpandRecipeRules. `calibration` may be null.
Tree RecordRecipe(const QuantizeOptions& options, const Data& data, const OpenedData& opened,
                  const Calibration* calibration);

// quantization.tuned: by layer, what tuning changed after calibration.
Key TunedKey();

struct Untuned {
  QuantPlan plan;
  std::map<std::string, double> layer_sqnr_db;
};
void RecordTuning(const Untuned& before, const Calibration& after, Tree& record);

// Makes those changes again, if the options' recipe has any, except where the options forbid one.
absl::Status RepeatTuning(const QuantizeOptions& options, Calibration& calibration);

// Refuses a rank that would quantize otherwise than the team's leader.
absl::Status RequireSameQuantizing(const QuantizeOptions& options);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_RECORD_H_
