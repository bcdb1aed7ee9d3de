#include "toolkit/data/classes/readings.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/ascii.h"
#include "toolkit/data/sources/class_names.h"

namespace octet::internal {
namespace {

using Numbers = std::vector<int64_t>;
using enum Reading::Odds;

constexpr int64_t kImagenetWithBackground = 1001;
constexpr int64_t kMaxClassesWithGap = 1024;
constexpr int64_t kCocoClasses = 80;
// Ids that the COCO data set leaves out, and its last.
constexpr int64_t kUnusedCocoIds[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
constexpr int64_t kLastCocoId = 90;
constexpr std::string_view kRemedy =
    "; give --classes FILE, with the names of all the model's classes in its order";

// Sorts as text with "class2" before "class10".
std::string WithPaddedNumbers(const std::string& name) {
  constexpr size_t kDigits = 20;
  std::string key;
  for (size_t i = 0; i < name.size();) {
    const size_t digits = std::min(name.find_first_not_of("0123456789", i), name.size()) - i;
    if (digits > 0) key.append(kDigits - std::min(digits, kDigits), '0');
    key.append(name, i, std::max<size_t>(digits, 1));
    i += std::max<size_t>(digits, 1);
  }
  return key;
}

// Moves the numbers from `first` on.
Numbers Shifted(Numbers numbers, int64_t by, int64_t first = INT64_MIN) {
  for (int64_t& number : numbers) number += number >= first ? by : 0;
  return numbers;
}

class Lister {
 public:
  Lister(const ClassLabels& labels, const ModelClasses& model)
      : kind_(labels.kind), classes_(labels.classes), model_(model), names_(model.names.names) {
    TrimToCount(model.count, names_);
  }

  absl::StatusOr<Readings> List() && {
    OCTET_ASSIGN_OR_RETURN(const bool named, AddByName());
    if (kind_ == ClassLabels::kNumbers) {
      AddNumbers(named && model_.names_are_given ? kPossible : kUsual);
    } else if (!named) {
      if (kind_ == ClassLabels::kNumberedFolders) AddNumberedFolders();
      if (kind_ == ClassLabels::kNames) AddOrders(kUsual);
      if (kind_ == ClassLabels::kCategories) AddCategories();
      result_.rest_on_order = kind_ != ClassLabels::kNumberedFolders;
    }
    std::vector<Reading>& all = result_.all;
    OCTET_REQUIRE(!all.empty(), "has ", classes_.size(), " classes, but the model has ",
                  model_.count, ", so no order of the names says which are which", kRemedy);
    std::ranges::stable_sort(all, {}, &Reading::odds);
    if (all[0].odds != kUsual) result_.need_support = true;
    all[0].odds = kUsual;
    return std::move(result_);
  }

 private:
  // Unless it names a class that the model lacks. Of equal readings, the likelier stays.
  void Add(std::string description, Numbers numbers, Reading::Odds odds, bool must_fit = true) {
    Numbers in_use;
    for (size_t i = 0; i < classes_.size(); ++i) {
      if (!classes_[i].used) continue;
      if (must_fit && (numbers[i] < 0 || (model_.count > 0 && numbers[i] >= model_.count))) return;
      in_use.push_back(numbers[i]);
    }
    const auto [known, is_new] = places_.try_emplace(std::move(in_use), result_.all.size());
    if (is_new) result_.all.push_back({std::move(description), std::move(numbers), odds});
    result_.all[known->second].odds = std::min(result_.all[known->second].odds, odds);
  }

  Numbers Each(const std::function<int64_t(const LabelClass&)>& number) const {
    Numbers numbers(classes_.size());
    std::ranges::transform(classes_, numbers.begin(), number);
    return numbers;
  }

  // Whether the model's names hold all the classes in use.
  absl::StatusOr<bool> AddByName() {
    const std::string& origin = model_.names.origin;
    const int64_t missing = model_.count > 0 ? model_.count - std::ssize(names_) : 0;
    if (names_.empty() || (!model_.names_are_given && missing != 0 && missing != 1)) return false;
    OCTET_REQUIRE(missing >= 0, origin, " has ", names_.size(),
                  " lines of class names, but the model has ", model_.count,
                  " classes; write one name a line for each, and nothing else");
    const std::vector<std::optional<int64_t>> places = LookUpClasses(classes_, names_);
    const LabelClass* unknown = nullptr;
    bool any_known = false;
    Numbers numbers;
    for (size_t i = 0; i < classes_.size(); ++i) {
      numbers.push_back(places[i].value_or(-1));
      any_known |= classes_[i].used && places[i];
      if (classes_[i].used && !places[i] && unknown == nullptr) unknown = &classes_[i];
    }
    if (unknown != nullptr) {
      // Numbers need no names. A model's own names may be of another kind, as words are to codes.
      OCTET_REQUIRE(kind_ == ClassLabels::kNumbers || kind_ == ClassLabels::kNumberedFolders ||
                        unknown->name.empty() || (!any_known && !model_.names_are_given),
                    "has the class '", unknown->name, "', which is not named exactly once in ",
                    origin, kRemedy, " and in the data's spelling");
      return false;
    }
    Add("as in " + origin, numbers, kUsual);
    result_.need_support = missing > 1;
    if (missing == 1 || model_.count == 0) {
      Add("as in " + origin + ", after a background class", Shifted(numbers, 1),
          missing == 1 ? kUsual : kPossible);
    }
    return true;
  }

  void AddNumbers(Reading::Odds odds) {
    const Numbers written = Each(&LabelClass::label);
    const bool hints_at_background =
        model_.count == kImagenetWithBackground && !model_.names_are_given;
    // A number that the model lacks is an error where it is scored.
    Add("as they are written", written, odds, /*must_fit=*/false);
    Add("as they are written, after a background class", Shifted(written, 1),
        hints_at_background ? kUsual : kRemote);
    Add("from 1", Shifted(written, -1), kRemote);
  }

  void AddNumberedFolders() {
    const Numbers written = Each(&LabelClass::label);
    const bool is_complete = std::ssize(classes_) == model_.count || model_.count == 0;
    // With names at hand, and none of them a folder's, the folders are their numbers.
    const Reading::Odds odds = model_.names_are_given ? kRemote : kUsual;
    Add("by the folders' numbers", written, kUsual);
    Add("by the folders' numbers, after a background class", Shifted(written, 1),
        model_.count == kImagenetWithBackground ? odds : kRemote);
    Add("by the folders' numbers, counted from 1", Shifted(written, -1), kRemote);
    AddOrders(is_complete ? odds : std::max(odds, kPossible));
    const bool is_padded = std::ranges::any_of(
        classes_, [](const LabelClass& each) { return each.name != absl::StrCat(each.label); });
    if (is_complete || is_padded) return;
    for (const int64_t first : {0, 1}) {
      std::map<std::string, int64_t> ranks;
      for (int64_t i = 0; i < model_.count; ++i) ranks[absl::StrCat(first + i)];
      for (int64_t next = 0; auto& [name, rank] : ranks) rank = next++;
      Add(absl::StrCat("in the text order of the folders ", first, " to ",
                       first + model_.count - 1),
          Each([&](const LabelClass& each) {
            return ranks.contains(each.name) ? ranks[each.name] : -1;
          }),
          first == 0 ? odds : std::max(odds, kPossible));
    }
  }

  Numbers Ranks(bool with_unused, std::string (*key)(const std::string&)) const {
    std::vector<std::pair<std::string, size_t>> order;
    for (size_t i = 0; i < classes_.size(); ++i) {
      if (with_unused || classes_[i].used) order.emplace_back(key(classes_[i].name), i);
    }
    std::ranges::sort(order);
    Numbers ranks(classes_.size(), -1);
    for (int64_t next = 0; const auto& [text, index] : order) ranks[index] = next++;
    return ranks;
  }

  void AddOrders(Reading::Odds odds) {
    const int64_t all = std::ssize(classes_);
    const int64_t used = std::ranges::count(classes_, true, &LabelClass::used);
    // Empty folders count, unless the model has no class for them.
    const bool with_unused = model_.count == 0 || all <= model_.count;
    const int64_t missing = model_.count == 0 ? 0 : model_.count - (with_unused ? all : used);
    if (missing != 0 && missing != 1) return;
    const Reading orders[] = {
        {"in text order", Ranks(with_unused, [](const std::string& name) { return name; }), odds},
        {"in numeric order", Ranks(with_unused, WithPaddedNumbers), odds},
        {"in text order whatever the case",
         Ranks(with_unused, [](const std::string& name) { return absl::AsciiStrToLower(name); }),
         std::max(odds, kPossible)}};
    for (const auto& [order, ranks, order_odds] : orders) {
      Add(order, ranks, order_odds);
      if (missing == 0 && model_.count > 0) continue;
      Add(order + ", after a background or missing class", Shifted(ranks, 1),
          missing == 1 ? order_odds : kRemote);
      for (int64_t gap = 1; gap < model_.count - 1 && model_.count <= kMaxClassesWithGap; ++gap) {
        Add(absl::StrCat(order, ", with the model's class ", gap, " missing"),
            Shifted(ranks, 1, gap), std::max(odds, kPossible));
      }
    }
  }

  void AddCategories() {
    const Numbers ranks = Each(&LabelClass::label);
    const Numbers ids = Each(&LabelClass::id);
    const int64_t all = std::ssize(classes_);
    const bool starts_unused = all > 1 && !classes_[0].used;
    const int64_t count = model_.count > 0 ? model_.count : all - (all > 0 && classes_[0].is_group);
    const bool is_complete = count == all || (starts_unused && count == all - 1);
    result_.need_support = !is_complete;
    const Reading::Odds otherwise =
        !is_complete ? kUsual : (model_.count > 0 ? kRemote : kPossible);
    Add("in order of the categories' ids", ranks, count == all ? kUsual : otherwise);
    Add("in order of the categories' ids, without the first", Shifted(ranks, -1),
        count == all - 1 ? kUsual : otherwise);
    Add("in order of the categories' ids, after a background class", Shifted(ranks, 1), otherwise);
    Add("by the categories' ids", ids, otherwise);
    Add("by the categories' ids, counted from 1", Shifted(ids, -1), otherwise);
    if (model_.count != 0 && model_.count != kCocoClasses) return;
    Add("as the 80 classes of COCO", Each([](const LabelClass& each) -> int64_t {
          if (each.id > kLastCocoId || std::ranges::count(kUnusedCocoIds, each.id) > 0) return -1;
          return each.id - 1 - (std::ranges::lower_bound(kUnusedCocoIds, each.id) - kUnusedCocoIds);
        }),
        otherwise);
  }

  ClassLabels::Kind kind_;
  const std::vector<LabelClass>& classes_;
  const ModelClasses& model_;
  std::vector<std::string> names_;
  Readings result_;
  std::map<Numbers, size_t> places_;  // In the result, by the numbers of the classes in use.
};

}  // namespace

absl::StatusOr<Readings> ListReadings(const ClassLabels& labels, const ModelClasses& model) {
  return Lister(labels, model).List();
}

}  // namespace octet::internal
