// Letting a model's answers choose among the readings of a data set's classes.
#ifndef OCTET_TOOLKIT_DATA_CLASSES_CHOICE_H_
#define OCTET_TOOLKIT_DATA_CLASSES_CHOICE_H_

#include <optional>
#include <span>

#include "toolkit/data/classes/readings.h"

namespace octet::internal {

// What the model made of one sample, or of one labelled box.
struct Answer {
  size_t label;   // Its place among the labels' classes.
  int64_t given;  // The model's class.
};

class ReadingJudge {
 public:
  // `model_classes` is 0 if it is not known. The arguments must outlive the judge.
  ReadingJudge(const Readings& readings, std::span<const Answer> answers, int64_t model_classes);

  // The reading whose answers overwhelm those of all its rivals; null if there is none. The usual
  // readings are always rivals. A possible one is so if it has more hits than they, and a remote
  // one if it overwhelms them.
  const Reading* Choose() const;

  // The readings that Choose weighs, best first.
  std::span<const Reading* const> rivals() const { return rivals_; }
  int64_t Hits(const Reading& reading) const;

  // Whether it has more hits than answers that ignore the input would have.
  bool IsAboveChance(const Reading& reading) const;

  // The numbering that the answers follow instead of `reading`, if they do so overwhelmingly for at
  // least `least_classes` classes, or give each of many classes an answer of its own.
  std::optional<Reading> FindContradiction(const Reading& reading, int least_classes) const;

  // Whether more answers could hardly contradict it.
  bool IsConfirmed(const Reading& reading) const;

 private:
  // A null rival has no hits, and differs on every class.
  bool Overwhelms(const Reading& reading, const Reading* rival) const;

  const Readings& readings_;
  std::span<const Answer> answers_;
  int64_t model_classes_;
  double luck_;  // How likely one answer is to suit a wrong reading.
  std::vector<const Reading*> rivals_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_CLASSES_CHOICE_H_
