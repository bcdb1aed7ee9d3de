#include "engine/generation/cache.h"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

namespace octet::internal {

Cache::~Cache() {
  if (pages_ != nullptr) munmap(pages_, bytes_);
}

void Cache::Assign(Tensor contents) {
  tensor_ = std::move(contents);
  layout_.reset();
}

absl::Status Cache::CheckRoom(const Tensor& grown) const {
  if (grown.shape()[axis_] <= capacity_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the call would fill the state to ", grown.shape()[axis_], " positions, but its capacity is ",
      capacity_, "; cut it back, reset it, or make one with a larger capacity"));
}

void Cache::SetLength(int64_t length) {
  if (length == this->length()) return;
  if (layout_ && layout_->halves) layout_.reset();
  Shape shape = tensor_.shape();
  shape[axis_] = length;
  if (layout_) {
    tensor_ = Placeholder(tensor_.dtype(), std::move(shape));
    return;
  }
  Tensor kept = Tensor::Uninitialized(tensor_.dtype(), shape);
  const size_t position = Product(shape, axis_ + 1) * SizeOf(kept.dtype());
  for (int64_t outer = 0; outer < Product(shape, 0, axis_); ++outer) {
    std::copy_n(tensor_.data<std::byte>() + outer * this->length() * position, length * position,
                kept.data<std::byte>() + outer * length * position);
  }
  tensor_ = std::move(kept);
}

Tensor Cache::Dense() const {
  if (!layout_ || layout_->halves) return tensor_;
  Tensor dense = Tensor::Uninitialized(DType::kFloat32, tensor_.shape());
  for (int64_t head = 0; head < layout_->heads; ++head) {
    layout_->Read(pages_, head, 0, length(),
                  {dense.data<float>() + head * length() * layout_->depth, layout_->depth});
  }
  return dense;
}

absl::StatusOr<float*> Cache::Packed(const CacheLayout& layout, bool grows) {
  const int64_t chunks = CeilDiv(grows ? capacity_ : length(), kChunkKeys);
  OCTET_RETURN_IF_ERROR(CheckShape(DType::kFloat32, {chunks, layout.heads, layout.chunk_size()}));
  const size_t bytes = layout.ChunkOffset(chunks, 0) * sizeof(float);
  if (layout_ == layout && bytes <= bytes_) return pages_;
  Assign(Dense());
  if (bytes > bytes_) {
    // The system supplies the pages as they are first written.
    void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a cache needs ", bytes >> 20,
                       " MiB, which the system refuses; choose a smaller capacity"));
    }
    if (pages_ != nullptr) munmap(pages_, bytes_);
    pages_ = static_cast<float*>(pages);
    bytes_ = bytes;
  }
  const auto rows_of = [&](int64_t head, int64_t first) {
    return Block<const float>{tensor_.data<float>() + (head * length() + first) * layout.depth,
                              layout.depth};
  };
  if (layout.halves) {
    std::vector<float> spare(layout.chunk_values());
    for (int64_t head = 0; head < layout.heads; ++head) {
      for (int64_t first = 0; first < length(); first += kChunkKeys) {
        layout.WriteHalves(rows_of(head, first), std::min(kChunkKeys, length() - first),
                           spare.data(), pages_ + layout.ChunkOffset(first / kChunkKeys, head));
      }
    }
  } else {
    for (int64_t head = 0; head < layout.heads; ++head)
      layout.Write(rows_of(head, 0), head, 0, length(), pages_);
    tensor_ = Placeholder(DType::kFloat32, tensor_.shape());
  }
  layout_ = layout;
  return pages_;
}

}  // namespace octet::internal
