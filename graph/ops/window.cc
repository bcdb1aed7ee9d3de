#include "graph/ops/window.h"

#include <algorithm>
#include <string>

namespace octet::internal {
namespace {

// Keeps every product of two window parameters far from overflow.
constexpr int64_t kMaxParameter = 1 << 24;

absl::StatusOr<Shape> ReadList(const Operator& op, std::string_view name, size_t count,
                               int64_t least) {
  Shape values = op.Ints(name);
  if (values.empty()) values.assign(count, least);
  OCTET_REQUIRE(values.size() == count, name, " has ", values.size(), " entries where ", count,
                " are needed");
  for (int64_t value : values)
    OCTET_REQUIRE(value >= least && value <= kMaxParameter, name, " holds ", value, ", outside ",
                  least, " to ", kMaxParameter);
  return values;
}

absl::StatusOr<Window> ReadAttributes(const Operator& op, const Shape& input, const Shape& kernel) {
  const size_t rank = input.size();
  OCTET_REQUIRE(rank > 0 && kernel.size() == rank, "kernel ", ToString(kernel),
                " does not suit spatial extents ", ToString(input));
  OCTET_REQUIRE(op.Ints("kernel_shape", kernel) == kernel,
                "kernel_shape differs from the weight's ", ToString(kernel));
  for (int64_t extent : kernel)
    OCTET_REQUIRE(extent > 0 && extent <= kMaxParameter, "kernel ", ToString(kernel),
                  " is empty or too large");
  const std::string mode = op.String("auto_pad", "NOTSET");
  OCTET_REQUIRE(mode.empty() || mode == "NOTSET" || mode == "VALID" || mode == "SAME_UPPER" ||
                    mode == "SAME_LOWER",
                "unknown auto_pad '", mode, "'");
  Window window{.kernel = kernel, .input = input, .output = Shape(rank)};
  OCTET_ASSIGN_OR_RETURN(window.strides, ReadList(op, "strides", rank, 1));
  OCTET_ASSIGN_OR_RETURN(window.dilations, ReadList(op, "dilations", rank, 1));
  OCTET_ASSIGN_OR_RETURN(Shape pads, ReadList(op, "pads", 2 * rank, 0));
  if (mode == "VALID") pads.assign(2 * rank, 0);
  window.pads_begin.assign(pads.begin(), pads.begin() + window.rank());
  window.pads_end.assign(pads.begin() + window.rank(), pads.end());
  return window;
}

int64_t Reach(const Window& window, int axis) {
  return (window.kernel[axis] - 1) * window.dilations[axis] + 1;
}

void SplitPadding(int64_t total, bool more_at_end, int axis, Window& window) {
  const int64_t smaller = total >> 1;
  window.pads_begin[axis] = more_at_end ? smaller : total - smaller;
  window.pads_end[axis] = total - window.pads_begin[axis];
}

}  // namespace

absl::StatusOr<Window> ParseWindow(const Operator& op, const Shape& input, const Shape& kernel) {
  OCTET_ASSIGN_OR_RETURN(Window window, ReadAttributes(op, input, kernel));
  const std::string mode = op.String("auto_pad");
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t stride = window.strides[i];
    if (mode.starts_with("SAME")) {
      window.output[i] = CeilDiv(input[i], stride);
      const int64_t total = (window.output[i] - 1) * stride + Reach(window, i) - input[i];
      SplitPadding(std::max<int64_t>(total, 0), mode == "SAME_UPPER", i, window);
      continue;
    }
    const int64_t room = input[i] + window.pads_begin[i] + window.pads_end[i] - Reach(window, i);
    const bool ceil = op.Int("ceil_mode") != 0;
    OCTET_REQUIRE(room >= (ceil ? 1 - stride : 0), "kernel ", ToString(kernel),
                  " is larger than the padded input ", ToString(input), "; use a larger input");
    int64_t last = ceil ? CeilDiv(room, stride) : room / stride;
    if (ceil && last * stride >= input[i] + window.pads_begin[i])
      --last;  // It would start in the padding.
    window.output[i] = last + 1;
  }
  return window;
}

absl::StatusOr<Window> ParseTransposedWindow(const Operator& op, const Shape& input,
                                             const Shape& kernel) {
  OCTET_ASSIGN_OR_RETURN(Window window, ReadAttributes(op, input, kernel));
  OCTET_ASSIGN_OR_RETURN(const Shape extra, ReadList(op, "output_padding", input.size(), 0));
  Shape wanted = op.Ints("output_shape");
  if (wanted.size() == input.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  OCTET_REQUIRE(wanted.empty() || wanted.size() == input.size(), "output_shape has the wrong rank");
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kUint8, wanted));
  const std::string mode = op.String("auto_pad");
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t full = (input[i] - 1) * window.strides[i] + Reach(window, i) + extra[i];
    if (wanted.empty() && !mode.starts_with("SAME")) {
      window.output[i] = full - window.pads_begin[i] - window.pads_end[i];
    } else {
      window.output[i] = wanted.empty() ? input[i] * window.strides[i] : wanted[i];
      SplitPadding(std::max<int64_t>(full - window.output[i], 0), mode == "SAME_UPPER", i, window);
    }
    OCTET_REQUIRE(window.output[i] > 0, "the padding leaves no output for input ", ToString(input));
  }
  return window;
}

}  // namespace octet::internal
