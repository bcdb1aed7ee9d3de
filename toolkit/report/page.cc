#include "toolkit/report/page.h"

#include <cmath>
#include <cstdio>

#include "toolkit/report/escape.h"

namespace octet::internal {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --line: #8884; --soft: #8881; --a: #8a94a3; --b: #2f74d0; --c: #d9622b; --good: #1f8a4c }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px; overflow-wrap: anywhere } h2 { font-size: 18px; margin-top: 32px }
.verdict { border-left: 6px solid var(--c); background: var(--soft); padding: 10px 16px }
.verdict.good { border-color: var(--good) } .verdict strong { font-size: 18px } .verdict ul { margin: 6px 0 0 }
.scroll { overflow: auto; max-height: 560px }
table { border-collapse: collapse; font-size: 14px }
th, td { padding: 4px 10px; border-bottom: 1px solid var(--line); text-align: left }
td { overflow-wrap: anywhere; min-width: 48px } .number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
th { position: sticky; top: 0; background: Canvas } th button { all: unset; cursor: pointer } th button:focus-visible { outline: auto }
th[aria-sort=ascending] button::after { content: " \25B2" } th[aria-sort=descending] button::after { content: " \25BC" }
.charts { display: flex; flex-wrap: wrap; align-items: flex-end; gap: 16px; margin-bottom: 12px } figure { margin: 0; max-width: 100% }
figcaption { font-size: 13px; overflow-wrap: anywhere } svg { max-width: 100%; height: auto; display: block }
svg text { font-size: 11px; fill: currentColor } .grid { stroke: var(--line) }
.s0 { fill: var(--b); stroke: var(--b) } .s1 { fill: var(--a); stroke: var(--a) } .s2 { fill: var(--c); stroke: var(--c) }
.s3 { fill: var(--good); stroke: var(--good) } svg rect { stroke-width: 0 } svg polyline { fill: none !important; stroke-width: 2 }
)";

constexpr std::string_view kSortScript = R"(
for (const title of document.querySelectorAll("th")) title.onclick = () => {
  const rising = title.ariaSort !== "ascending";
  for (const other of title.parentNode.children) other.removeAttribute("aria-sort");
  title.ariaSort = rising ? "ascending" : "descending";
  const body = title.closest("table").tBodies[0];
  body.append(...[...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map(row => row.cells[title.cellIndex]);
    const [x, y] = [a.dataset.value, b.dataset.value];
    if ((x === undefined) !== (y === undefined)) return x === undefined ? 1 : -1;
    const order = x === undefined ? a.textContent.localeCompare(b.textContent, "en", {numeric: true}) : x - y;
    return rising ? order : -order;
  }));
};
)";

}  // namespace

Cell NumberCell(std::optional<double> number, const char* format) {
  if (!number || std::isnan(*number)) return {"–"};
  if (std::isinf(*number)) return {*number > 0 ? "∞" : "−∞", std::copysign(1e300, *number)};
  char text[64];
  std::snprintf(text, sizeof(text), format, *number);
  return {text, number};
}

void Page::AddVerdict(bool good, std::string_view headline,
                      const std::vector<std::string>& details) {
  absl::StrAppend(&body_, "<div class=\"verdict", good ? " good" : "", "\"><strong>",
                  EscapeHtml(headline), "</strong><ul>");
  for (const std::string& detail : details)
    absl::StrAppend(&body_, "<li>", EscapeHtml(detail), "</li>");
  body_ += "</ul></div>\n";
}

void Page::AddHeading(std::string_view text) {
  absl::StrAppend(&body_, "<h2>", EscapeHtml(text), "</h2>\n");
}

void Page::AddParagraph(std::string_view text) {
  absl::StrAppend(&body_, "<p>", EscapeHtml(text), "</p>\n");
}

void Page::AddTable(const std::vector<std::string>& titles, const std::vector<Row>& rows) {
  std::vector<std::string_view> styles(titles.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].number) styles[i] = " class=\"number\"";
    }
  }
  body_ += "<div class=\"scroll\"><table><thead><tr>";
  for (size_t i = 0; i < titles.size(); ++i)
    absl::StrAppend(&body_, "<th", styles[i], "><button>", EscapeHtml(titles[i]), "</button></th>");
  body_ += "</tr></thead><tbody>\n";
  for (const Row& row : rows) {
    body_ += "<tr>";
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&body_, "<td", styles[i],
                      row[i].number ? absl::StrCat(" data-value=\"", *row[i].number, "\"") : "",
                      ">", EscapeHtml(row[i].text), "</td>");
    }
    body_ += "</tr>\n";
  }
  body_ += "</tbody></table></div>\n";
}

void Page::AddCharts(const std::vector<Chart>& charts) {
  body_ += "<div class=\"charts\">\n";
  for (const Chart& chart : charts) {
    absl::StrAppend(&body_, "<figure style=\"width: ", chart.width, "px\"><figcaption>",
                    EscapeHtml(chart.caption), "</figcaption>", ToSvg(chart), "</figure>\n");
  }
  body_ += "</div>\n";
}

std::string Page::Html() const {
  return absl::StrCat(
      "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'; script-src 'unsafe-inline'\">\n<title>",
      EscapeHtml(title_), "</title><style>", kStyle, "</style></head><body>\n<h1>",
      EscapeHtml(title_), "</h1>\n", body_, "<script>", kSortScript, "</script></body></html>\n");
}

}  // namespace octet::internal
