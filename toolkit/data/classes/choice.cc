#include "toolkit/data/classes/choice.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace octet::internal {
namespace {

constexpr double kLargestRisk = 0.02;
constexpr int64_t kWinsPerLoss = 4;

// The probability of `wins` or more in so many trials.
double BinomialTail(int64_t trials, int64_t wins, double luck) {
  double log_term = static_cast<double>(trials) * std::log(luck);  // Of winning all.
  double tail = 0;
  for (int64_t count = trials; count >= wins; --count) {
    tail += std::exp(log_term);
    log_term += std::log(static_cast<double>(count) / static_cast<double>(trials - count + 1) *
                         (1 - luck) / luck);
  }
  return tail;
}

// One class that a classifier gets wrong looks like a shift of all, and a shift must leave room.
bool CanShowShift(const Reading& reading, std::span<const Answer> answers, int64_t model_classes) {
  if (model_classes == 0) return true;
  std::set<int64_t> numbers;
  for (const Answer& answer : answers) numbers.insert(reading.numbers[answer.label]);
  return numbers.size() > 1 && *numbers.rbegin() < model_classes;
}

}  // namespace

ReadingJudge::ReadingJudge(const Readings& readings, std::span<const Answer> answers,
                           int64_t model_classes)
    : readings_(readings),
      answers_(answers),
      model_classes_(model_classes),
      // Among many classes, neighbours are often alike.
      luck_(model_classes > 0 ? std::clamp(1.0 / static_cast<double>(model_classes), 0.05, 0.5)
                              : 0.25) {
  std::vector<const Reading*> usual;
  int64_t most_hits = 0;
  for (const Reading& reading : readings.all) {
    if (reading.odds == Reading::kUsual) {
      usual.push_back(&reading);
      most_hits = std::max(most_hits, Hits(reading));
    }
    const auto beats = [&](const Reading* rival) { return Overwhelms(reading, rival); };
    if (reading.odds == Reading::kUsual ||
        (reading.odds == Reading::kPossible
             ? Hits(reading) > most_hits
             : CanShowShift(reading, answers, model_classes) && std::ranges::all_of(usual, beats)))
      rivals_.push_back(&reading);
  }
  std::ranges::stable_sort(rivals_, std::greater(),
                           [&](const Reading* each) { return Hits(*each); });
}

const Reading* ReadingJudge::Choose() const {
  const Reading& best = *rivals_[0];
  const auto beats = [&](const Reading* rival) { return Overwhelms(best, rival); };
  const bool is_settled = std::ranges::all_of(rivals().subspan(1), beats) &&
                          (!readings_.need_support || beats(nullptr));
  return is_settled ? &best : nullptr;
}

int64_t ReadingJudge::Hits(const Reading& reading) const {
  return std::ranges::count_if(answers_, [&](const Answer& answer) {
    return reading.numbers[answer.label] == answer.given;
  });
}

bool ReadingJudge::Overwhelms(const Reading& reading, const Reading* rival) const {
  int64_t disputed = 0;
  int64_t wins = 0;
  int64_t losses = 0;
  std::set<size_t> disputed_classes;
  std::set<size_t> won_classes;
  for (const auto& [label, given] : answers_) {
    if (rival != nullptr && rival->numbers[label] == reading.numbers[label]) continue;
    ++disputed;
    disputed_classes.insert(label);
    losses += rival != nullptr && rival->numbers[label] == given;
    if (reading.numbers[label] != given) continue;
    ++wins;
    won_classes.insert(label);
  }
  // A model that always gives one answer wins one class.
  return wins >= kWinsPerLoss * losses && 3 * wins >= disputed && wins > 0 &&
         won_classes.size() >= std::min<size_t>(disputed_classes.size(), 2) &&
         BinomialTail(disputed, wins, luck_) < kLargestRisk;
}

bool ReadingJudge::IsAboveChance(const Reading& reading) const {
  std::map<int64_t, double> given;
  for (const Answer& answer : answers_) ++given[answer.given];
  const auto count = static_cast<double>(answers_.size());
  double expected = 0;
  for (const Answer& answer : answers_) expected += given[reading.numbers[answer.label]] / count;
  return static_cast<double>(Hits(reading)) >
         expected + 3 * std::sqrt(expected * (1 - expected / count));
}

std::optional<Reading> ReadingJudge::FindContradiction(const Reading& reading,
                                                       int least_classes) const {
  std::map<size_t, std::map<int64_t, int64_t>> counts;  // By label and answer.
  for (const auto& [label, given] : answers_) ++counts[label][given];
  std::map<size_t, int64_t> habits;      // The answer that a class nearly always gets.
  std::map<int64_t, int64_t> claimants;  // How many classes get it.
  for (const auto& [label, by_answer] : counts) {
    int64_t total = 0;
    for (const auto& [given, count] : by_answer) total += count;
    for (const auto& [given, count] : by_answer) {
      if (3 * count >= 2 * total) ++claimants[habits[label] = given];
    }
  }
  Reading other = reading;
  int moved = 0;
  int64_t gain = 0;
  for (const auto& [label, habit] : habits) {
    // Classes that share an answer are only confused.
    if (habit == reading.numbers[label] || habit < 0 || claimants[habit] > 1) continue;
    other.numbers[label] = habit;
    // The first sample shows the habit, and only the others test it.
    gain += counts[label][habit] - 1 - counts[label][reading.numbers[label]];
    moved += counts[label][habit] > 1;
  }
  const bool is_clear = moved >= least_classes && 10 * gain >= std::ssize(answers_) &&
                        std::pow(luck_, gain) < kLargestRisk;
  // With one sample a class, the sign is that no two classes share an answer.
  double luck_of_all_apart = 1;
  for (int64_t taken = 0; taken < std::min(std::ssize(habits), model_classes_); ++taken)
    luck_of_all_apart *= 1 - static_cast<double>(taken) / static_cast<double>(model_classes_);
  const bool are_all_apart = claimants.size() == counts.size() &&
                             luck_of_all_apart < kLargestRisk && 2 * Hits(reading) < Hits(other);
  return is_clear || are_all_apart ? std::optional(std::move(other)) : std::nullopt;
}

bool ReadingJudge::IsConfirmed(const Reading& reading) const {
  std::map<size_t, std::pair<int64_t, int64_t>> tallies;  // Hits and answers, by label.
  for (const auto& [label, given] : answers_) {
    tallies[label].first += reading.numbers[label] == given;
    ++tallies[label].second;
  }
  return 2 * Hits(reading) > std::ssize(answers_) &&
         std::ranges::none_of(tallies, [](const auto& entry) {
           return entry.second.first == 0 && entry.second.second > 1;
         });
}

}  // namespace octet::internal
