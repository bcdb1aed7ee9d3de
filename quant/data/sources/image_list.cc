#include "quant/data/sources/image_list.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "quant/data/images/decode.h"
#include "quant/data/sources/text.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;
using Fields = std::vector<std::string>;

constexpr size_t kMaxLineBytes = 1 << 16;
constexpr size_t kMaxFields = 256;
constexpr size_t kMaxHeaderLines = 20;
constexpr std::string_view kDelimiters = "\t,;| ";

std::optional<double> AsNumber(std::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !(std::abs(number) < 1e15)) return std::nullopt;
  return number;
}

// The ways to read a line. Paths may hold any delimiter, so the one that names a file wins.
std::vector<Fields> Readings(const std::string& line) {
  std::vector<Fields> readings = {SplitFields(line, '\n')};
  for (char delimiter : kDelimiters) {
    if (const size_t last = line.rfind(delimiter); last != std::string::npos) {
      if (delimiter != ' ') readings.push_back(SplitFields(line, delimiter));
      readings.push_back({SplitFields(line.substr(0, last), '\n')[0],
                          SplitFields(line.substr(last + 1), '\n')[0]});
    }
  }
  readings.push_back(SplitFields(line, ' '));
  std::erase_if(readings, [](const Fields& fields) { return fields.size() > kMaxFields; });
  return readings;
}

std::optional<std::string> FindFile(const fs::path& root, const std::string& name) {
  for (const std::string& spelling : {name, absl::StrReplaceAll(name, {{"\\", "/"}})}) {
    std::error_code error;
    if (fs::is_regular_file(root / spelling, error)) return root / spelling;
  }
  return std::nullopt;
}

struct Row {
  std::string file;
  Fields fields;  // The file's own is emptied.
};

std::optional<Row> ParseRow(const fs::path& root, const std::string& line) {
  for (Fields& fields : Readings(line)) {
    for (std::string& field : fields) {
      if (std::optional<std::string> file = FindFile(root, field)) {
        field.clear();
        return Row{*std::move(file), std::move(fields)};
      }
    }
  }
  return std::nullopt;
}

// The part of a line that is meant as an image's path, if any.
std::optional<std::string> ImageNameIn(const std::string& line) {
  for (const Fields& fields : Readings(line)) {
    const auto found = std::ranges::find_if(fields, HasImageExtension);
    if (found != fields.end()) return *found;
  }
  return std::nullopt;
}

std::optional<size_t> LabelColumn(const std::string& header) {
  for (char delimiter : kDelimiters) {
    const Fields names = SplitFields(absl::AsciiStrToLower(header), delimiter);
    for (std::string_view wanted : {"label", "labels", "class", "class_id", "target", "category"}) {
      const auto found = std::ranges::find(names, wanted);
      if (found != names.end() && names.size() > 1) return found - names.begin();
    }
  }
  return std::nullopt;
}

absl::StatusOr<std::string> LabelOf(Fields fields, std::optional<size_t> column) {
  if (column && fields.size() > std::max<size_t>(*column, 2)) return fields[*column];
  std::erase(fields, "");
  OCTET_REQUIRE(fields.size() <= 1,
                "has several values beside the path; keep one, or add a header "
                "that names one column 'label'");
  return fields.empty() ? "" : fields[0];
}

std::string_view KindOfLabel(const std::string& label) {
  if (label.empty()) return "no label";
  return AsNumber(label) ? "a number as its label" : "a name as its label";
}

std::string DescribeLabel(const std::string& label) {
  return absl::StrCat(KindOfLabel(label), label.empty() ? "" : " ('" + label + "')");
}

class ListReader {
 public:
  explicit ListReader(fs::path root) : root_(std::move(root)) {}

  absl::Status Read(const std::string& line) {
    OCTET_REQUIRE(line.size() <= kMaxLineBytes, "is too long for `path label`");
    if (line.find_first_not_of("\t,;| \"\x1a") == std::string::npos) return absl::OkStatus();
    std::optional<Row> row = ParseRow(root_, line);
    if (!row) return ReadOtherLine(line);
    OCTET_ASSIGN_OR_RETURN(std::string label, LabelOf(std::move(row->fields), label_column_));
    OCTET_REQUIRE(labels_.empty() || KindOfLabel(label) == KindOfLabel(labels_[0]), "has ",
                  DescribeLabel(label), ", but the first image has ", DescribeLabel(labels_[0]),
                  "; label all lines alike");
    labels_.push_back(std::move(label));
    list_.files.push_back(row->file);
    list_.images.push_back({std::move(row->file)});
    return absl::OkStatus();
  }

  absl::StatusOr<ImageList> Finish() && {
    OCTET_REQUIRE(!labels_.empty(),
                  "names no image that exists; give an .npy or .npz file, a "
                  "folder, or a list with `path label` on each line");
    if (!labels_[0].empty()) AssignLabels(labels_, list_);
    return std::move(list_);
  }

 private:
  // A comment, a title or a header; or a mistake.
  absl::Status ReadOtherLine(const std::string& line) {
    if (line.starts_with('#') && !labels_.empty()) return absl::OkStatus();
    const std::optional<std::string> name =
        line.starts_with('#') ? std::nullopt : ImageNameIn(line);
    OCTET_REQUIRE(!name, "there is no file '", (root_ / *name).string(),
                  "'; paths start at the list's folder");
    if (line == header_) return absl::OkStatus();
    OCTET_REQUIRE(labels_.empty() && (line.starts_with('#') || ++header_lines_ <= kMaxHeaderLines),
                  "names no file that exists; write `path label`, with the path starting at the "
                  "list's folder");
    if (const auto column = LabelColumn(line)) label_column_ = column;
    header_ = line;
    return absl::OkStatus();
  }

  fs::path root_;
  ImageList list_;
  std::vector<std::string> labels_;
  std::string header_;
  size_t header_lines_ = 0;
  std::optional<size_t> label_column_;
};

}  // namespace

void AssignLabels(const std::vector<std::string>& texts, ImageList& list) {
  std::map<std::string, double> numbers;
  bool numeric = true;
  list.labels = LabelKind::kClass;
  for (const std::string& text : texts) {
    const std::optional<double> number = AsNumber(text);
    numeric &= number.has_value();
    numbers[text] = number.value_or(0);
  }
  for (auto& [text, number] : numbers) {
    if (!numeric) number = static_cast<double>(list.named_classes++);
    if (number != std::floor(number)) list.labels = LabelKind::kValue;
  }
  for (size_t i = 0; i < texts.size(); ++i) list.images[i].label = numbers[texts[i]];
}

void KeepEvenlySpaced(int64_t count, std::vector<ImageEntry>& images) {
  const int64_t total = std::ssize(images);
  if (count <= 0 || count >= total) return;
  for (int64_t i = 0; i < count; ++i) std::swap(images[i], images[i * total / count]);
  images.resize(count);
}

absl::StatusOr<ImageList> ReadImageList(const std::string& path, const std::string& root) {
  OCTET_ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(path));
  ListReader reader(root.empty() ? fs::path(path).parent_path() : fs::path(root));
  for (size_t i = 0; i < lines.size(); ++i) {
    OCTET_RETURN_IF_ERROR(WithContext(reader.Read(lines[i]), absl::StrCat(path, ": line ", i + 1)));
  }
  OCTET_ASSIGN_OR_RETURN(ImageList list, WithContext(std::move(reader).Finish(), path));
  list.files.push_back(path);
  return list;
}

}  // namespace octet::internal
