// The parts of a recipe that only a model or its data can give a meaning, as plain data.
#ifndef OCTET_SETTING_H_
#define OCTET_SETTING_H_

#include <string>
#include <vector>

namespace octet {

// One value of a recipe, as LoadRecipe has checked and completed it.
struct Setting {
  enum Kind { kAbsent, kNull, kText, kNumber, kBool, kList, kMapping };

  Kind kind = kAbsent;
  int line = 0;      // Counted from 1. It is 0 for what the file does not hold, such as a default.
  std::string key;   // In a mapping.
  std::string text;  // Of a scalar.
  std::vector<Setting> items;  // Of a list or a mapping, in the file's order.
};

}  // namespace octet

#endif  // OCTET_SETTING_H_
