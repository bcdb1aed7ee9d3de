#include "toolkit/data/sources/image_list.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/numbers.h"

namespace octet::internal {

std::optional<double> AsNumber(std::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !(std::abs(number) < 1e15)) return std::nullopt;
  return number;
}

void AssignLabels(const std::vector<std::string>& texts, const std::vector<std::string>& folders,
                  ImageList& list) {
  const std::set<std::string> used(texts.begin(), texts.end());
  const bool numeric =
      std::ranges::all_of(used, [](const std::string& text) { return AsNumber(text).has_value(); });
  std::set<std::string> all = used;
  for (const std::string& folder : folders) {
    if (!numeric || AsNumber(folder)) all.insert(folder);
  }
  list.labels = LabelKind::kClass;
  list.classes = {!numeric          ? ClassLabels::kNames
                  : folders.empty() ? ClassLabels::kNumbers
                                    : ClassLabels::kNumberedFolders};
  std::map<std::string, double> labels;
  for (const std::string& text : all) {
    const double label = numeric ? *AsNumber(text) : static_cast<double>(labels.size());
    labels[text] = label;
    if (label != std::floor(label)) list.labels = LabelKind::kValue;
    if (label >= 0 || !folders.empty()) {
      list.classes.classes.push_back(
          {.name = text, .label = static_cast<int64_t>(label), .used = used.contains(text)});
    }
  }
  if (list.labels == LabelKind::kValue) list.classes = {};
  for (size_t i = 0; i < texts.size(); ++i) list.images[i].label = labels[texts[i]];
}

void SpreadOverLabels(int64_t count, ImageList& list) {
  const int64_t total = std::ssize(list.images);
  if (count <= 0 || count >= total || list.labels == LabelKind::kNone ||
      list.labels == LabelKind::kBoxes)
    return;
  // Even steps through the file's own order could meet one class only, if it takes turns.
  std::vector<int64_t> order(total);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t index) { return list.images[index].label; });
  for (int64_t i = 0; i < count; ++i) order[i] = order[i * total / count];
  order.resize(count);
  std::ranges::sort(order);
  for (int64_t i = 0; i < count; ++i) std::swap(list.images[i], list.images[order[i]]);
  list.images.resize(count);
}

}  // namespace octet::internal
