// The flags on recipes, data, metrics and threads.
#include "absl/strings/str_split.h"
#include "cli/flag_sets.h"

namespace octet::internal {
namespace {

constexpr double kMaxCount = 1e9;
constexpr double kMaxSide = 65536;

Flags::Setter SizeSetter(ImageSize& size) {
  return [&size](const std::string& text) {
    const auto sides = Flags::ParseNumbers(text, true, 1, kMaxSide);
    Require(sides.size() <= 2, "'", text, "' is neither N nor HxW");
    size = {static_cast<int>(sides[0]), sides.size() == 2 ? static_cast<int>(sides[1]) : 0};
  };
}

template <typename Number>
Flags::Setter ListSetter(std::vector<Number>& list, double least) {
  return [&list, least](const std::string& text) {
    const auto numbers = Flags::ParseNumbers(text, std::is_integral_v<Number>, least, kMaxSide);
    list.assign(numbers.begin(), numbers.end());
  };
}

void AddPreprocessingFlags(Flags& flags, Preprocessing& settings) {
  flags.Add("--preprocess", "imagenet|unit|signed|raw",
            "For images: ImageNet's crop and normalization, 0..1, -1..1 or 0..255. Default: the "
            "model's record",
            [&settings](const std::string& text) {
              Require(text == "imagenet" || text == "unit" || text == "signed" || text == "raw" ||
                          text.starts_with("v1"),
                      "'", text, "' is not one of imagenet, unit, signed, raw");
              if (!settings.preset.empty()) settings = {};  // A recipe's.
              settings.preset = text;
            });
  flags.Add("--resize", "N|HxW", "Resize the short side to N, or the image to HxW",
            SizeSetter(settings.resize));
  flags.Add("--crop", "N|HxW", "Keep the centre, after resizing", SizeSetter(settings.crop));
  const auto letterbox = [&settings](Letterbox place) {
    return [&settings, place] { settings.letterbox = place; };
  };
  flags.Switch("--letterbox", "Keep the ratio, at the top left of a padded canvas",
               letterbox(Letterbox::kTopLeft));
  flags.Switch("--letterbox-center", "The same, in the canvas's centre",
               letterbox(Letterbox::kCenter));
  flags.Range("--pad-value", "The canvas's value (default 114)", settings.pad_value, 0, 255);
  flags.Choice<std::string_view>(
      "--interpolation", "The filter for resizing (default bilinear)", settings.interpolation,
      {{"bilinear", "bilinear"}, {"bicubic", "bicubic"}, {"nearest", "nearest"}});
  flags.Add("--mean", "X[,Y,Z]", "Subtract this: in 0..255 with raw, otherwise in 0..1",
            ListSetter(settings.mean, -kMaxSide));
  flags.Add("--std", "X[,Y,Z]", "Then divide by this", ListSetter(settings.std, 1e-9));
  flags.Switch("--bgr", "Reverse the channels, before --mean and --std", settings.bgr);
}

}  // namespace

void AddThreadsFlag(Flags& flags, int& threads) {
  flags.Range("--threads", "Default: what the CPU mask and the container's quota allow", threads, 0,
              1024);
}

void AddDistributedFlag(Flags& flags, bool& distributed) {
  flags.Switch("--distributed", "Share the work with the other ranks that mpirun has started",
               distributed);
}

void AddBackendFlag(Flags& flags, Backend& backend) {
  flags.Choice<Backend>("--backend",
                        "What runs the layers: the fastest kernel (default), or oneDNN", backend,
                        {{"auto", Backend::kAuto}, {"onednn", Backend::kOneDnn}});
}

void AddDataFlags(Flags& flags, Data& data, bool required) {
  flags.Text(
      "--data", "DATA",
      "An .npy or .npz file, a folder of those, of ONNX test data or of images, or a list of "
      "images",
      data.path, required ? Flags::kRequired : Flags::kOptional);
  flags.Range("--samples", "Use only so many samples", data.samples, 1, kMaxCount);
  flags.Range("--batch", "Samples per call, unless the model fixes that", data.batch, 1, kMaxCount);
  flags.Text("--labels", "PATH",
             "The images' boxes: a COCO JSON file, or a folder of YOLO text files", data.labels);
  flags.Text("--classes", "FILE", "Class names, one a line, in the model's order", data.classes);
  AddPreprocessingFlags(flags, data.preprocessing);
}

void AddMetricFlags(Flags& flags, EvaluateOptions& options) {
  flags.Add(
      "--metric", "NAME",
      "top1, top5, agreement, sqnr, cosine, mse, rmse, mae, f1, mcc, roc, miou, pearson, "
      "spearman, corr, squad_f1, bleu, loss, map (at 0.5), map_coco, map_voc or map_voc07; "
      "repeatable. Default: those that suit the labels",
      [&options, is_first = true](const std::string& text) mutable {
        // The flags replace a recipe's metrics.
        if (std::exchange(is_first, false)) {
          options.metrics.clear();
          options.model_as_labels = ModelAsLabels::kIfMetricAllows;
        }
        for (std::string_view name : absl::StrSplit(text, ',')) {
          Require(CheckMetricName(std::string(name)));
          options.metrics.emplace_back(name);
        }
      },
      Flags::kRepeatable);
  flags.Text("--output-name", "NAME", "The output to score (default: the first)", options.output);
  flags.Range("--end-token", "For bleu: the token at which a sequence ends", options.end_token, 0,
              kMaxCount);
  DetectionOptions& detection = options.detection;
  flags.Choice<BoxLayout>("--decoder", "How the output holds its boxes (default: by its shape)",
                          detection.layout, kBoxLayouts);
  flags.Add("--box-outputs", "B,S,C[,N]",
            "The places, from 0, of the outputs with the boxes, scores, classes and their count "
            "(default: by their names)",
            [&outputs = detection.outputs](const std::string& text) {
              const auto places = Flags::ParseNumbers(text, true, 0, 1e4);
              Require(places.size() == 3 || places.size() == 4, "'", text,
                      "' is not three or four numbers");
              outputs = {static_cast<int>(places[0]), static_cast<int>(places[1]),
                         static_cast<int>(places[2]),
                         places.size() == 4 ? static_cast<int>(places[3]) : -1};
            });
  flags.Choice<BoxFormat>("--box-format",
                          "The corners in such outputs, in pixels or in shares of the sides "
                          "(default: as they meet the labels)",
                          detection.box_format, kBoxFormats);
  flags.Add("--strides", "N,N...", "Of the detector's grids (default 8,16,32)",
            ListSetter(detection.strides, 1));
  flags.Range("--min-score", "Drop boxes that score less (default 0.01)", detection.min_score, 0,
              1);
  flags.Range("--nms-iou", "Drop boxes that a better one overlaps by more (default 0.65)",
              detection.nms_iou, 0, 1);
  flags.Range("--max-detections", "Per image (default 100)", detection.max_detections, 1, 1e4);
}

void AddRecipeFlag(Flags& flags, Recipe& recipe, std::function<void()> use) {
  flags.Add("--recipe", "FILE", "Settings in YAML, or a model that records them; flags override it",
            [&notes = flags.notes(), &recipe, use = std::move(use)](const std::string& path) {
              recipe = Must(LoadRecipe(path));
              notes = recipe.notes;
              use();
            });
}

void ShareDataFlags(const Data& data, const Recipe& recipe, Data& eval_data) {
  if (data.preprocessing != recipe.data.preprocessing) eval_data.preprocessing = data.preprocessing;
  if (data.classes != recipe.data.classes) eval_data.classes = data.classes;
  if (data.batch != recipe.data.batch) eval_data.batch = data.batch;
}

}  // namespace octet::internal
