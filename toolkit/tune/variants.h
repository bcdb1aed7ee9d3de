// The changes to a plan that tuning chooses from. None overrules what the user fixed.
#ifndef OCTET_TOOLKIT_TUNE_VARIANTS_H_
#define OCTET_TOOLKIT_TUNE_VARIANTS_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "toolkit/tune/tuner.h"

namespace octet::internal {

struct Variant {
  std::string name;
  bool costs_speed;
  // Leaves alone a layer that it does not suit.
  std::function<void(const Layer& layer, LayerPlan& plan)> edit;
};

// Other range methods and schemes, looser weight bounds, and dynamic ranges.
std::vector<Variant> Int8Variants(const Tuner& tuner);

// float32, and bfloat16 where it is native or the objective is size.
std::vector<Variant> Fallbacks(const Tuner& tuner);

QuantPlan Applied(QuantPlan plan, const Variant& variant, std::span<const Layer* const> layers);

// "fp32 for conv1, conv7 and 3 more"
std::string Describe(const Variant& variant, std::span<const Layer* const> layers);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TUNE_VARIANTS_H_
