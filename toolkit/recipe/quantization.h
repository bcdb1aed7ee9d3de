// The sections `quantization` and `mixed_precision`.
#ifndef OCTET_TOOLKIT_RECIPE_QUANTIZATION_H_
#define OCTET_TOOLKIT_RECIPE_QUANTIZATION_H_

#include <vector>

#include "toolkit/recipe/schema.h"

namespace octet::internal {

Key QuantizationKey();
Key MixedPrecisionKey();

// Narrows the resolved recipe's lists to the capabilities, and adds the keys of Octet's own that
// follow from Neural Compressor's. `quantizes` tells whether the file had a quantization section.
void CompleteQuantization(Tree& recipe, bool quantizes, Notes& notes);

// Of the completed section; all but `recipe_rules`.
QuantizeOptions ReadQuantization(const Tree& section);

// The way back: the keys that decide the model's bytes.
Tree WriteQuantization(const QuantizeOptions& options);

// The range methods that model_wise lists for activations, unless it leaves them all open.
std::vector<RangeMethod> ListedMethods(const Tree& section);

// A `weight` or `activation` of `rules` or `tuned`, with one value for each key.
std::vector<Key> SettingsKeys();
TensorSettings ReadSettings(const Tree& tensor);
Tree WriteSettings(const TensorSettings& settings);  // Absent if nothing is set.

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_QUANTIZATION_H_
