// One self-contained HTML page. Every string given here is shown as text, never as markup.
#ifndef OCTET_TOOLKIT_REPORT_PAGE_H_
#define OCTET_TOOLKIT_REPORT_PAGE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "toolkit/report/charts.h"

namespace octet::internal {

struct Cell {
  std::string text;
  std::optional<double> number;  // If set, the cell is right-aligned and sorts by it.
};
using Row = std::vector<Cell>;

// `format` is printf's, for one double. A missing number shows as a dash.
Cell NumberCell(std::optional<double> number, const char* format);

class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  void AddVerdict(bool good, std::string_view headline, const std::vector<std::string>& details);
  void AddHeading(std::string_view text);
  void AddParagraph(std::string_view text);
  // A click on a column's title sorts by it.
  void AddTable(const std::vector<std::string>& titles, const std::vector<Row>& rows);
  // Side by side, as far as the window allows.
  void AddCharts(const std::vector<Chart>& charts);

  std::string Html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_REPORT_PAGE_H_
