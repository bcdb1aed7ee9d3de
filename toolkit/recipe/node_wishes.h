// The settings of a recipe that reach one node, held against what its operator can do.
#ifndef OCTET_TOOLKIT_RECIPE_NODE_WISHES_H_
#define OCTET_TOOLKIT_RECIPE_NODE_WISHES_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/graph.h"
#include "quant/qdq/settings.h"
#include "toolkit/recipe/capability.h"

namespace octet::internal {

class NodeWishes {
 public:
  enum Reach { kModel, kType, kNode };

  NodeWishes(const Node& node, const QuantSettings& settings, Notes& notes)
      : approach_(settings.approach),
        notes_(notes),
        capability_{node.op.type, settings.chosen_types(), settings.target == Target::kTensorRt},
        rule_{node.name} {}

  // Later ones override earlier ones, key by key.
  void Add(const Tree& wishes, Reach reach);

  // Unset if all is left to Octet.
  std::optional<NodeRule> Rule() &&;

 private:
  using Words = std::vector<std::string>;

  Words Possible(const std::string& tensor, const std::string& key) const;
  // Absent where the choice is Octet's: nothing was asked, or everything is allowed.
  Tree Choice(const std::string& tensor, const std::string& key) const;
  std::optional<Precision> ChoosePrecision() const;

  Approach approach_;
  Notes& notes_;
  Capability capability_;
  std::map<std::pair<std::string, std::string>, std::pair<const Tree*, Reach>> wishes_;
  NodeRule rule_;
};

// Of a `weight` or an `activation`. Neural Compressor's `bit` leaves out the sign.
std::optional<int> BitsOf(const Tree& tensor);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_RECIPE_NODE_WISHES_H_
