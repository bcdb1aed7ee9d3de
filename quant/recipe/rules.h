// From a recipe's model_wise, optype_wise and op_wise to rules for one model's nodes.
#ifndef OCTET_QUANT_RECIPE_RULES_H_
#define OCTET_QUANT_RECIPE_RULES_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "octet/quantize.h"
#include "quant/recipe/tree.h"

namespace octet::internal {

// QuantizeOptions::recipe_rules.
struct RecipeRules {
  std::string file;
  Tree quantization;          // The resolved section.
  bool has_training = false;  // The recipe has a section for `octet train`.
};

// Puts the recipe's rules before those of `options`. `graph` is the simplified `model_path`.
absl::Status ExpandRecipeRules(const std::string& model_path, const Graph& graph,
                               QuantizeOptions& options, std::vector<std::string>& warnings);

// For the commands that do not train: refuses quant_aware_training, and warns of other sections.
absl::Status CheckNeedsNoTraining(const QuantizeOptions& options,
                                  std::vector<std::string>& warnings);

// What calibration reads, the recipe included, and must never overwrite.
std::vector<std::string> InputPaths(const std::string& model_path, const Data& data,
                                    const QuantizeOptions& options);

// `data`, but without a recipe's dataset if the approach needs none.
Data DataToCalibrate(Data data, const QuantizeOptions& options);

// Neural Compressor's `bit` leaves out the sign.
std::optional<int> BitsOf(const Tree& tensor);

}  // namespace octet::internal

#endif  // OCTET_QUANT_RECIPE_RULES_H_
