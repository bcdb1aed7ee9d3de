// The flags that say how to quantize.
#include "absl/strings/match.h"
#include "cli/flag_sets.h"

namespace octet::internal {

void AddQuantizeFlags(Flags& flags, QuantizeOptions& options) {
  flags.Choice("--method", "How activation ranges are chosen (default auto: by measured error)",
               options.method, kRangeMethods);
  flags.Range("--percentile", "The share of values that --method percentile keeps (default 99.99)",
              options.percentile, 50, 100);
  flags.Choice("--approach",
               "static (default), dynamic (needs no data), auto (per operator), or weight-only "
               "(for language models)",
               options.approach, kApproaches);
  flags.Choice("--effort", "How much time may go into accuracy", options.effort, kEfforts);
  flags.Choice("--target",
               "Where the file will run (default portable: exact and fast on every x86 CPU)",
               options.target, kTargets);
  flags.Choice("--format", "The form of ONNX to write (default qdq)", options.format,
               kModelFormats);
  flags.Choice("--types", "Of activations and weights (default u8s8)", options.types,
               kIntegerTypes);
  flags.Range("--weight-bits", "2 to 8, stored in 8-bit tensors; for weight-only 4 or 8, packed",
              options.weight_bits, 2, 8);
  flags.Range("--group-size", "For weight-only: how many weights share a scale (default 32)",
              options.group_size, 16, 256);
  flags.Range("--activation-bits", "2 to 8, stored in 8-bit tensors", options.activation_bits, 2,
              8);
  flags.Texts("--keep-float", "NAME",
              "A node name, regular expression or operator type; repeatable", options.keep_float);
  flags.Text("--report", "FILE.html", "Write a page on accuracy, speed and each layer",
             options.report_path);
  flags.Text("--save-stats", "FILE", "Keep the statistics", options.save_statistics);
  flags.Texts("--stats", "FILE", "Reuse statistics, without data; several are merged",
              options.statistics_files);
}

std::string DefaultOutputPath(const std::string& model_path, std::string_view tag) {
  constexpr std::string_view kExtension = ".onnx";
  std::string_view stem = model_path;
  if (absl::EndsWithIgnoreCase(stem, kExtension)) stem.remove_suffix(kExtension.size());
  return absl::StrCat(stem, ".", tag, kExtension);
}

}  // namespace octet::internal
