// From a recipe's model_wise, optype_wise and op_wise to rules for one model's nodes.
#ifndef OCTET_TOOLKIT_RECIPE_RULES_H_
#define OCTET_TOOLKIT_RECIPE_RULES_H_

#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "octet/quantize.h"

namespace octet::internal {

// Puts the recipe's rules before those of `options`. `graph` is the simplified `model_path`.
absl::Status ExpandRecipeRules(const std::string& model_path, const Graph& graph,
                               QuantizeOptions& options, std::vector<std::string>& warnings);

// For the commands that do not train: refuses quant_aware_training, and warns of other sections.
absl::Status CheckNeedsNoTraining(const QuantizeOptions& options,
                                  std::vector<std::string>& warnings);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_RULES_H_
