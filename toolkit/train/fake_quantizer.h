// The scales and zero points of one fake quantizer, and the ways in which they are set.
#ifndef OCTET_TOOLKIT_TRAIN_FAKE_QUANTIZER_H_
#define OCTET_TOOLKIT_TRAIN_FAKE_QUANTIZER_H_

#include <string>
#include <vector>

#include "graph/ir/builder.h"
#include "toolkit/train/observers.h"
#include "toolkit/train/variables.h"

namespace octet::internal {

class FakeQuantizer {
 public:
  struct Levels {
    int32_t low = 0;
    int32_t high = 255;
    bool symmetric = false;  // The zero points stay 0.
  };

  // Adds the variables "`name`/scale" and "`name`/zero_point", with one entry for each channel.
  FakeQuantizer(const std::string& name, Levels levels, const std::vector<float>& scales,
                const std::vector<int32_t>& zero_points, ObserverKind kind, NamePool& names,
                Variables& variables);

  const Levels& levels() const { return levels_; }
  Variable& scale() const { return *scale_; }
  Variable& zero_point() const { return *zero_point_; }
  Observer& observer() { return observer_; }
  std::vector<int32_t> RoundedZeroPoints(Snapshot snapshot) const;

  void Learn(bool zero_points_too);
  // Covers the observer's range, if it has one.
  void FollowObserver();
  void StartLsq(const std::vector<Summary>& channels);
  // Keeps the scales above float epsilon and the zero points among the levels.
  void KeepValid();

  // Adds the node. With `factors`, a vector along `axis`, each scale is multiplied by its entry.
  std::string Append(const std::string& value, int64_t axis, const std::string& factors,
                     int64_t channels, GraphBuilder& builder) const;

 private:
  Levels levels_;
  Variable* scale_;
  Variable* zero_point_;
  Observer observer_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_FAKE_QUANTIZER_H_
