#include "toolkit/tune/journal.h"

#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "graph/base/files.h"
#include "quant/team/team.h"

namespace octet::internal {
namespace {

constexpr std::string_view kMagic = "octet-tuning";
constexpr int kFormatVersion = 1;

absl::Status TakeLeaders(Journal::Values& values) {
  OCTET_ASSIGN_OR_RETURN(const Parcel leaders,
                         Team::Current().From(0, [&] { return Parcel{MakeVector(values)}; }));
  values.assign(leaders[0].data<double>(), leaders[0].data<double>() + leaders[0].size());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Journal> Journal::Open(const std::string& path, uint64_t subject) {
  Journal journal;
  journal.path_ = path;
  OCTET_ASSIGN_OR_RETURN(
      const Parcel found, Team::Current().From(0, [&]() -> absl::StatusOr<Parcel> {
        if (std::error_code error; path.empty() || !std::filesystem::exists(path, error))
          return Parcel{MakeScalar(subject)};
        OCTET_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
        return Parcel{MakeScalar(subject), TextTensor(text)};
      }));
  subject = *found[0].data<uint64_t>();
  if (found.size() > 1) {
    const absl::Status parsed = journal.Parse(TextOf(found[1]));
    OCTET_REQUIRE(parsed.ok(), path, ": ", parsed.message(),
                  "; delete it, or name another state file");
    journal.discarded_another_ = journal.subject_ != subject;
    if (journal.discarded_another_) journal.entries_.clear();
  }
  journal.subject_ = subject;
  return journal;
}

absl::Status Journal::Parse(std::string_view text) {
  bool has_header = false;
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::vector<std::string_view> words = absl::StrSplit(line, ' ');
    if (!has_header) {
      int version = 0;
      OCTET_REQUIRE(words.size() == 3 && words[0] == kMagic &&
                        absl::SimpleAtoi(words[1], &version) &&
                        absl::SimpleHexAtoi(words[2], &subject_),
                    "is no tuning state");
      OCTET_REQUIRE(version == kFormatVersion, "is tuning state of version ", version,
                    ", from a newer Octet");
      has_header = true;
      continue;
    }
    uint64_t key = 0;
    OCTET_REQUIRE(absl::SimpleHexAtoi(words[0], &key), "is damaged");
    Values values(words.size() - 1);
    for (size_t i = 0; i < values.size(); ++i)
      OCTET_REQUIRE(absl::SimpleAtod(words[i + 1], &values[i]), "is damaged");
    entries_[key] = std::move(values);
  }
  OCTET_REQUIRE(has_header, "is empty");
  return absl::OkStatus();
}

std::string Journal::Serialize() const {
  std::string text = absl::StrFormat("%s %d %x\n", kMagic, kFormatVersion, subject_);
  for (const auto& [key, values] : entries_) {
    absl::StrAppendFormat(&text, "%x", key);
    for (double value : values) absl::StrAppendFormat(&text, " %.17g", value);
    text += "\n";
  }
  return text;
}

absl::StatusOr<Journal::Values> Journal::Recall(
    uint64_t key, size_t count, const std::function<absl::StatusOr<Values>()>& measure) {
  if (const auto found = entries_.find(key);
      found != entries_.end() && found->second.size() == count)
    return found->second;
  OCTET_ASSIGN_OR_RETURN(Values values, measure());
  OCTET_RETURN_IF_ERROR(TakeLeaders(values));
  entries_[key] = values;
  if (!path_.empty())
    OCTET_RETURN_IF_ERROR(Team::Current().OnLeader([&] { return WriteFile(path_, Serialize()); }));
  return values;
}

absl::Status Journal::StartAnewUnless(std::map<uint64_t, Values> premises) {
  for (auto& [key, values] : premises) OCTET_RETURN_IF_ERROR(TakeLeaders(values));
  for (const auto& [key, values] : premises) {
    if (entries_.try_emplace(key, values).first->second == values) continue;
    entries_ = premises;
    discarded_another_ = true;
  }
  return absl::OkStatus();
}

void Journal::Remove() const {
  std::error_code ignored;
  if (!path_.empty() && Team::Current().leads()) std::filesystem::remove(path_, ignored);
}

}  // namespace octet::internal
