#include "toolkit/data/sources/list_file.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "toolkit/data/images/decode.h"
#include "toolkit/data/sources/text.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;
using Fields = std::vector<std::string>;

constexpr size_t kMaxLineBytes = 1 << 16;
constexpr size_t kMaxFields = 256;
constexpr size_t kMaxHeaderLines = 20;
constexpr std::string_view kDelimiters = "\t,;| ";

// Where a list has its paths. A path is all that lies between the other fields, so it may hold the
// delimiter itself.
struct Layout {
  char delimiter = '\n';
  size_t fields_before = 0;
  size_t fields_after = 0;
};

struct Row {
  std::string file;
  Fields fields;  // The file's own is empty.
};

// Its file is empty if the line has too few fields.
Row Split(std::string_view line, const Layout& layout) {
  const std::vector<std::string_view> pieces = SplitOutsideQuotes(line, layout.delimiter);
  if (pieces.size() <= layout.fields_before + layout.fields_after) return {};
  const size_t last = pieces.size() - 1 - layout.fields_after;
  Row row{Unquote({pieces[layout.fields_before].begin(), pieces[last].end()})};
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i < layout.fields_before || i >= last)
      row.fields.push_back(i == last ? "" : Unquote(pieces[i]));
  }
  return row;
}

// "7 a.png" is a label and a path, or a path alone: only the files can tell.
std::vector<Layout> PossibleLayouts(std::string_view line) {
  std::vector<Layout> layouts = {{}};
  for (char delimiter : kDelimiters) {
    const size_t count = SplitOutsideQuotes(line, delimiter).size();
    if (count > 2) layouts.insert(layouts.end(), {{delimiter, 0, 1}, {delimiter, 1, 0}});
    for (size_t column = 0; count > 1 && count <= kMaxFields && column < count; ++column)
      layouts.push_back({delimiter, column, count - 1 - column});
  }
  return layouts;
}

// The part of a line that is meant as an image's path, if any.
std::optional<std::string> ImageNameIn(const std::string& line) {
  for (const Layout& layout : PossibleLayouts(line)) {
    if (Row row = Split(line, layout); HasImageExtension(row.file)) return std::move(row.file);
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
    if (IsBlankRow(line)) return absl::OkStatus();
    std::optional<Row> row = line.starts_with("# ") ? std::nullopt : ParseRow(line);
    if (!row) return ReadOtherLine(line);
    OCTET_ASSIGN_OR_RETURN(std::string label, LabelOf(std::move(row->fields), label_column_));
    // Spreadsheets that separate by semicolons write decimal commas.
    if (std::string number = absl::StrReplaceAll(label, {{",", "."}});
        layout_.delimiter == ';' && AsNumber(number))
      label = std::move(number);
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
    if (!labels_[0].empty()) AssignLabels(labels_, {}, list_);
    return std::move(list_);
  }

 private:
  std::optional<Row> RowOfAFile(const std::string& line, const Layout& layout) const {
    Row row = Split(line, layout);
    std::error_code error;
    if (row.file.find('\\') != std::string::npos && !fs::exists(root_ / row.file, error))
      std::ranges::replace(row.file, '\\', '/');
    row.file = root_ / row.file;
    return fs::is_regular_file(row.file, error) ? std::optional(std::move(row)) : std::nullopt;
  }

  // The first row shows the layout. It is looked for again only where it changes, as in lists that
  // were joined.
  std::optional<Row> ParseRow(const std::string& line) {
    if (std::optional<Row> row = RowOfAFile(line, layout_)) return row;
    for (const Layout& layout : PossibleLayouts(line)) {
      if (std::optional<Row> row = RowOfAFile(line, layout)) {
        layout_ = layout;
        return row;
      }
    }
    return std::nullopt;
  }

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
  Layout layout_;
  ImageList list_;
  std::vector<std::string> labels_;
  std::string header_;
  size_t header_lines_ = 0;
  std::optional<size_t> label_column_;
};

}  // namespace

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
