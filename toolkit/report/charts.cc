#include "toolkit/report/charts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "toolkit/report/escape.h"

namespace octet::internal {
namespace {

// Maps a range of values to a range of pixels.
struct Axis {
  double low = INFINITY;
  double high = -INFINITY;
  double first_pixel = 0;
  double last_pixel = 0;

  void Include(double value) {
    if (!std::isfinite(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  }

  double PixelOf(double value) const {
    return first_pixel +
           (last_pixel - first_pixel) * (high > low ? (value - low) / (high - low) : 0.5);
  }

  // About `count` round values.
  std::vector<double> Ticks(int count) const {
    if (!(high > low) || !std::isfinite(high - low)) return {};
    const double rough = (high - low) / count;
    double step = std::pow(10, std::floor(std::log10(rough)));
    step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : 2;
    std::vector<double> ticks;
    const double first = std::ceil(low / step);
    for (int i = 0; i <= count && (first + i) * step <= high; ++i)
      ticks.push_back((first + i) * step + 0.0);
    return ticks;
  }
};

bool IsShown(const Chart::Point& point) { return std::isfinite(point.x) && std::isfinite(point.y); }

void AppendGrid(const Chart& chart, const Axis& x, const Axis& y, std::string& svg) {
  for (double tick : chart.shows_y_axis ? y.Ticks(5) : std::vector<double>()) {
    absl::StrAppendFormat(
        &svg,
        R"(<path class="grid" d="M%.1f %.1fH%.1f"/><text x="%.1f" y="%.1f" text-anchor="end">%g</text>)",
        x.first_pixel, y.PixelOf(tick), x.last_pixel, x.first_pixel - 4, y.PixelOf(tick) + 4, tick);
  }
  absl::StrAppendFormat(&svg, R"(<path class="grid" d="M%.1f %.1fH%.1f"/>)", x.first_pixel,
                        y.first_pixel, x.last_pixel);
  const auto is_whole = [](const Chart::Point& point) { return point.x == std::floor(point.x); };
  const bool counts =
      !chart.series.empty() && std::ranges::all_of(chart.series[0].points, is_whole);
  for (double tick : x.Ticks(chart.width / 50)) {
    if (counts && tick != std::floor(tick)) continue;
    absl::StrAppendFormat(&svg, R"(<text x="%.1f" y="%.1f" text-anchor="middle">%g</text>)",
                          x.PixelOf(tick), y.first_pixel + 14, tick);
  }
}

void AppendBars(const Chart& chart, size_t series, const Axis& x, const Axis& y, std::string& svg) {
  const double share = 0.85 * chart.bar_width / static_cast<double>(chart.series.size());
  for (const Chart::Point& point : chart.series[series].points) {
    if (!IsShown(point)) continue;
    const double left = point.x - 0.425 * chart.bar_width + static_cast<double>(series) * share;
    absl::StrAppendFormat(
        &svg, R"(<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f">%s</rect>)", x.PixelOf(left),
        y.PixelOf(std::max(point.y, 0.0)), std::max(x.PixelOf(left + share) - x.PixelOf(left), 0.5),
        std::abs(y.PixelOf(point.y) - y.PixelOf(0)),
        point.label.empty() ? "" : absl::StrCat("<title>", EscapeHtml(point.label), "</title>"));
  }
}

void AppendLine(const Chart::Series& series, const Axis& x, const Axis& y, std::string& svg) {
  constexpr size_t kMostDots = 60;
  std::string corners;
  for (const Chart::Point& point : series.points) {
    if (!IsShown(point)) continue;
    absl::StrAppendFormat(&corners, "%.1f,%.1f ", x.PixelOf(point.x), y.PixelOf(point.y));
    if (series.points.size() > kMostDots) continue;
    absl::StrAppendFormat(&svg, R"(<circle cx="%.1f" cy="%.1f" r="2.5"><title>%s</title></circle>)",
                          x.PixelOf(point.x), y.PixelOf(point.y), EscapeHtml(point.label));
  }
  absl::StrAppend(&svg, "<polyline points=\"", corners, "\"/>");
}

}  // namespace

std::string ToSvg(const Chart& chart) {
  const bool bars = chart.kind == Chart::kBars;
  const bool has_legend = !chart.series.empty() && !chart.series[0].name.empty();
  Axis x{.first_pixel = chart.shows_y_axis ? 48.0 : 14.0, .last_pixel = chart.width - 14.0};
  Axis y{.first_pixel = chart.height - 20.0, .last_pixel = has_legend ? 24.0 : 8.0};
  for (const Chart::Series& series : chart.series) {
    for (const Chart::Point& point : series.points) {
      for (double side : {-0.5, 0.5}) x.Include(point.x + (bars ? side * chart.bar_width : 0));
      y.Include(point.y);
    }
  }
  for (double mark : chart.marks) x.Include(mark);
  if (bars) y.Include(0);

  std::string svg = absl::StrFormat(R"(<svg viewBox="0 0 %d %d" role="img" aria-label="%s">)",
                                    chart.width, chart.height, EscapeHtml(chart.caption));
  AppendGrid(chart, x, y, svg);
  double legend_x = x.first_pixel;
  for (size_t i = 0; i < chart.series.size(); ++i) {
    const Chart::Series& series = chart.series[i];
    absl::StrAppendFormat(&svg, R"(<g class="s%d">)", i % 4);
    bars ? AppendBars(chart, i, x, y, svg) : AppendLine(series, x, y, svg);
    if (has_legend)
      absl::StrAppendFormat(&svg, R"(<rect x="%.0f" y="4" width="10" height="10"/>)", legend_x);
    svg += "</g>";
    if (has_legend)
      absl::StrAppendFormat(&svg, R"(<text x="%.0f" y="13">%s</text>)", legend_x + 14,
                            EscapeHtml(series.name));
    legend_x += 30 + 6.5 * static_cast<double>(series.name.size());
  }
  for (double mark : chart.marks) {
    if (std::isfinite(mark))
      absl::StrAppendFormat(&svg, R"(<path class="s2" d="M%.1f %.1fV%.1f"/>)", x.PixelOf(mark),
                            y.first_pixel, y.last_pixel);
  }
  return svg + "</svg>";
}

}  // namespace octet::internal
