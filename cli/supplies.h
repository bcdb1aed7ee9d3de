// What a program that runs a command can give it beyond flags: data in memory, and callbacks.
#ifndef OCTET_CLI_SUPPLIES_H_
#define OCTET_CLI_SUPPLIES_H_

#include <functional>
#include <optional>

#include "octet/data.h"
#include "octet/train.h"

namespace octet::internal {

// A command takes those that it has a use for. All may be empty.
struct Supplies {
  std::optional<Data> data;  // In place of --data and --eval-data: arrays or a callback.
  std::optional<Data> eval_data;
  std::function<Result<Metrics>(const Model&)> score;  // In place of --metric. `tune` takes one.
  bool higher_is_better = true;
  std::function<void(Trainer&)> prepare_trainer;
};

// Replaces the samples, and keeps what flags have said about them.
inline void UseSamples(const std::optional<Data>& supplied, Data& data) {
  if (!supplied) return;
  data.path = supplied->path;
  data.arrays = supplied->arrays;
  data.read = supplied->read;
  data.calls = supplied->calls;
}

}  // namespace octet::internal

#endif  // OCTET_CLI_SUPPLIES_H_
