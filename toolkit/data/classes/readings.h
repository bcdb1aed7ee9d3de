// The ways in which a data set's classes may be a model's.
#ifndef OCTET_TOOLKIT_DATA_CLASSES_READINGS_H_
#define OCTET_TOOLKIT_DATA_CLASSES_READINGS_H_

#include <string>
#include <vector>

#include "graph/base/status.h"
#include "toolkit/data/sources/class_labels.h"

namespace octet::internal {

struct Reading {
  // What it takes to be chosen; see choice.h.
  enum Odds { kUsual, kPossible, kRemote };

  std::string description;       // Follows "the classes are numbered".
  std::vector<int64_t> numbers;  // The model's class for each of the labels' classes.
  Odds odds = kUsual;
};

struct Readings {
  std::vector<Reading> all;  // They differ on the classes in use. The first is usual.
  // They rest on an order of the names, and the model may have been trained on any other.
  bool rest_on_order = false;
  // The counts of classes differ, so even a lone reading needs the model's support.
  bool need_support = false;
};

struct ModelClasses {
  int64_t count = 0;  // 0 if the output does not show it.
  ClassNames names;
  bool names_are_given = false;  // By the user, so they must fit.
};

// An error if there is none.
absl::StatusOr<Readings> ListReadings(const ClassLabels& labels, const ModelClasses& model);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_CLASSES_READINGS_H_
