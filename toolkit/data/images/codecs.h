// The decoders behind DecodeImage. Each returns RGB as it is stored.
#ifndef OCTET_TOOLKIT_DATA_IMAGES_CODECS_H_
#define OCTET_TOOLKIT_DATA_IMAGES_CODECS_H_

#include <string_view>

#include "toolkit/data/images/decode.h"

namespace octet::internal {

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes);
absl::StatusOr<Tensor> DecodePng(std::string_view bytes);
absl::StatusOr<Tensor> DecodeWebp(std::string_view bytes);
absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes);

inline absl::Status DamagedImage(std::string_view format, std::string_view cause) {
  return Invalid("is a damaged ", format, " image (", cause, "); replace or remove it");
}

// An unsigned field of up to 4 bytes; bytes past the end count as zeros.
inline uint32_t FieldAt(std::string_view bytes, size_t offset, size_t size,
                        bool big_endian = false) {
  uint32_t value = 0;
  for (size_t i = 0; i < size && offset + i < bytes.size(); ++i) {
    value |= uint32_t{static_cast<uint8_t>(bytes[offset + i])}
             << 8 * (big_endian ? size - 1 - i : i);
  }
  return value;
}

}  // namespace octet::internal

#endif  // OCTET_TOOLKIT_DATA_IMAGES_CODECS_H_
