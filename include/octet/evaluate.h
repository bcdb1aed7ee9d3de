// Running models over data: scoring them, timing them and saving their outputs.
#ifndef OCTET_EVALUATE_H_
#define OCTET_EVALUATE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "octet/data.h"
#include "octet/model.h"
#include "octet/result.h"

namespace octet {

struct BenchmarkOptions {
  // Random inputs get these shapes. Other dynamic extents are 1 for a batch, 224 for the sides of
  // an image and otherwise 128. With a lone input, the name may be empty.
  std::vector<InputShape> shapes;
  // If it has samples, its first batch is timed instead, or up to 64 in turn if their shapes
  // differ. Its `batch` holds too.
  Data data;
  double seconds = 3;  // For all models together, after warming up.
  int64_t calls = 0;   // If positive, each model is timed so often, in place of `seconds`.
  int warmup_calls = 2;
  bool profile = false;
  int threads = 0;  // 0: what the CPU mask and the quota allow.
  ProgressCallback progress;
  Backend backend = Backend::kAuto;
};

// One kernel of a run.
struct StepTiming {
  std::string node;
  std::string operation;  // Such as "Conv+Add+Relu".
  std::string kernel;
  bool int8 = false;
  int64_t multiply_adds = 0;
  double median_ms = 0;
};

struct Timing {
  int64_t calls = 0;
  double median_ms = 0;
  double min_ms = 0;
  double p99_ms = 0;
  // The first model's time over this one's, round by round: the median and the quartiles.
  double speedup = 1;
  double speedup_low = 1;
  double speedup_high = 1;
  std::vector<StepTiming> steps;  // If profiled.
};

struct BenchmarkReport {
  std::vector<Timing> models;
  std::vector<InputShape> shapes;  // Of the first model's inputs; -1 is an extent that varies.
  int threads = 0;
  std::string cpu;
};

// Times the models in turn, call by call, so that a change of clock or load hits them alike.
OCTET_API Result<BenchmarkReport> Benchmark(const std::vector<std::string>& model_paths,
                                            const BenchmarkOptions& options = {});

// How the output of a detector holds its boxes. C is the number of classes.
enum class BoxLayout {
  kAuto,     // From the output's shape and the strides.
  kYolox,    // [N, cells, 5 + C]: offset in the cell, log of size in strides, objectness, classes.
  kYolov5,   // [N, boxes, 5 + C]: centre and size in pixels, objectness, classes.
  kYolov8,   // [N, 4 + C, boxes]: centre and size in pixels, classes.
  kCorners,  // [N, boxes, 6]: left, top, right, bottom, score, class. Suppression is skipped.
};

// For a detector whose boxes, already suppressed, come in several outputs: their places among the
// model's outputs. If `boxes` is negative, the outputs' names may tell.
struct DetectionOutputs {
  int boxes = -1;    // [N, boxes, 4]
  int scores = -1;   // [N, boxes]
  int classes = -1;  // [N, boxes]
  int count = -1;    // [N]: how many of the boxes are real. It may be lacking.
};

// The order of a box's corners in such an output, in pixels or in shares of the input's sides.
enum class BoxFormat { kAuto, kXyxy, kYxyx, kXyxyShares, kYxyxShares };

struct DetectionOptions {
  BoxLayout layout = BoxLayout::kAuto;
  std::vector<int> strides = {8, 16, 32};
  double min_score = 0.01;
  double nms_iou = 0.65;     // A box goes if a better one of its class overlaps it by more.
  int max_detections = 100;  // Per image.
  // How many class scores precede a head's mask coefficients or keypoints; 0 asks the model.
  int class_count = 0;
  DetectionOutputs outputs;
  BoxFormat box_format = BoxFormat::kAuto;  // By default, the one in which boxes meet the labels.
};

// When the first model's output stands in for the labels of top1, top5, mse, rmse, mae, f1 and
// miou.
enum class ModelAsLabels {
  kIfMetricAllows,  // As EvaluateOptions::metrics says.
  kIfUnlabelled,    // Also for top1 and top5, if the data has no labels.
  kAlways,
};

struct EvaluateOptions {
  // Against the labels: top1, top5, roc, squad_f1, bleu, map, map_coco, map_voc, map_voc07. Against
  // the first model: agreement, sqnr_db, cosine. Against the labels if they suit, otherwise the
  // first model: mse, rmse, mae, f1, mcc, miou, pearson, spearman, corr. The output's own mean:
  // loss. For a language model: perplexity, and kl against the first model. If empty, those that
  // suit the labels and the output.
  std::vector<std::string> metrics;
  ModelAsLabels model_as_labels = ModelAsLabels::kIfMetricAllows;
  std::string output;  // The output to score; by default the first.
  DetectionOptions detection;
  double timing_seconds = 0;  // If positive, the models are also timed, as by Benchmark.
  int threads = 0;            // 0: what the CPU mask and the quota allow.
  ProgressCallback progress;
  Backend backend = Backend::kAuto;
  int64_t end_token = -1;    // For bleu: the token at which a sequence ends, if any.
  bool distributed = false;  // Share the work with the other ranks (<octet/distributed.h>).
};

// Fails for a name that is none of those above.
OCTET_API Result<void> CheckMetricName(const std::string& name);

// One output against the same output of the first model.
struct OutputError {
  std::string name;
  double sqnr_db = 0;  // Infinite if they are equal.
  double cosine = 0;
  bool decides = true;  // Integer outputs beside float ones do not count in a model's score.
  // Rows that TopK or non-maximum suppression picked are compared in any order. Then this is the
  // share of them that was found again.
  std::optional<double> found_share;
  // The share of the calls in which the length differed, which count as lost; and the largest
  // difference, as a share of the length.
  double resized_share = 0;
  double most_resizing = 0;
};

struct ModelScore {
  // Shares are 0 to 1. sqnr_db and cosine are those of the worst output, unless one was chosen.
  std::vector<std::pair<std::string, double>> metrics;
  std::vector<OutputError> outputs;  // Empty for the first model.
  Timing timing;
};

struct Evaluation {
  std::vector<ModelScore> models;
  int64_t samples = 0;
  std::vector<std::string> warnings;
};

// The models must take the same inputs. Without samples, they are compared on one random call.
OCTET_API Result<Evaluation> Evaluate(const std::vector<std::string>& model_paths, const Data& data,
                                      const EvaluateOptions& options = {});

struct SaveOptions {
  int threads = 0;  // 0: what the CPU mask and the quota allow.
  ProgressCallback progress;
  Backend backend = Backend::kAuto;
};

struct SavedOutputs {
  std::vector<TensorInfo> arrays;  // Those of the file, or of a folder's first file.
  int64_t samples = 0;
  int64_t files = 0;
  std::vector<std::string> warnings;
};

// Runs the model and writes its outputs as .npz, keyed by name, or a lone one as .npy. A folder of
// calls gives a folder with one .npz for each, unless `output_path` has one of those extensions.
OCTET_API Result<SavedOutputs> SaveOutputs(const std::string& model_path, const Data& data,
                                           const std::string& output_path,
                                           const SaveOptions& options = {});

}  // namespace octet

#endif  // OCTET_EVALUATE_H_
