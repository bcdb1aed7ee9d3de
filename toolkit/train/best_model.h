// The values of a run's variables at its best validation so far.
#ifndef OCTET_TOOLKIT_TRAIN_BEST_MODEL_H_
#define OCTET_TOOLKIT_TRAIN_BEST_MODEL_H_

#include <map>
#include <string>

#include "octet/train.h"
#include "toolkit/train/checkpoint.h"
#include "toolkit/train/variables.h"

namespace octet::internal {

class BestModel {
 public:
  bool empty() const { return values_.empty(); }
  int64_t epoch() const { return epoch_; }  // 0 for the start.
  const Metrics& metrics() const { return metrics_; }

  // Takes a copy, unless an earlier model had more merit.
  void Offer(double merit, int64_t epoch, const Metrics& metrics, const Variables& variables,
             Snapshot snapshot);
  // Gives the variables those values again.
  void CopyTo(Variables& variables, Snapshot snapshot) const;

  void AddState(Checkpoint& state) const;
  // It stays empty if the checkpoint has no best model.
  absl::Status Restore(const Checkpoint& saved, const Variables& variables);

 private:
  double merit_ = 0;
  int64_t epoch_ = 0;
  Metrics metrics_;
  std::map<std::string, Tensor> values_;
};

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_BEST_MODEL_H_
