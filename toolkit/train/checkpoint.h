// Named tensors on disk. docs/training.md gives the format.
#ifndef OCTET_TOOLKIT_TRAIN_CHECKPOINT_H_
#define OCTET_TOOLKIT_TRAIN_CHECKPOINT_H_

#include <map>
#include <string>

#include "graph/base/status.h"
#include "graph/base/tensor.h"

namespace octet::internal {

using Checkpoint = std::map<std::string, Tensor>;

// Replaces the file whole or not at all.
absl::Status WriteCheckpoint(const std::string& path, const Checkpoint& checkpoint);

// Every tensor comes back as a vector. Errors name the file.
absl::StatusOr<Checkpoint> ReadCheckpoint(const std::string& path);

inline constexpr std::string_view kResumeRemedy =
    "; resume with the model, data and settings that wrote it";
// Into a tensor of the same type and size.
absl::Status CopySaved(const Checkpoint& saved, const std::string& name, Tensor target);

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_TRAIN_CHECKPOINT_H_
