// Bar and line charts as inline SVG.
#ifndef OCTET_TOOLKIT_REPORT_CHARTS_H_
#define OCTET_TOOLKIT_REPORT_CHARTS_H_

#include <string>
#include <vector>

namespace octet::internal {

struct Chart {
  struct Point {
    double x;
    double y;
    std::string label;  // Shown under the pointer.
  };
  struct Series {
    std::string name;  // In the legend, unless empty.
    std::vector<Point> points;
  };
  enum Kind { kBars, kLines };

  std::string caption;
  Kind kind = kBars;
  std::vector<Series> series;  // Up to four. Points that are not finite are left out.
  double bar_width = 1;        // Along x; the series share it.
  std::vector<double> marks;   // Vertical lines at these x.
  bool shows_y_axis = true;
  int width = 570;
  int height = 220;
};

std::string ToSvg(const Chart& chart);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_REPORT_CHARTS_H_
