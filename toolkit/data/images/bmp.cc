// Uncompressed BMP, with a palette or colour masks.
#include <array>
#include <bit>

#include "toolkit/data/images/codecs.h"

namespace octet::internal {
namespace {

constexpr size_t kFileHeaderBytes = 14;
constexpr uint32_t kPlain = 0;
constexpr uint32_t kBitFields = 3;

uint8_t ExtractChannel(uint32_t pixel, uint32_t mask) {
  if (mask == 0) return 0;
  const int shift = std::countr_zero(mask);
  return uint64_t{(pixel & mask) >> shift} * 255 / (mask >> shift);
}

std::array<uint32_t, 3> ColourMasks(std::string_view bytes, uint32_t bits, uint32_t compression) {
  if (compression == kBitFields && bits > 8) {
    return {FieldAt(bytes, 54, 4), FieldAt(bytes, 58, 4), FieldAt(bytes, 62, 4)};
  }
  if (bits == 16) return {0x7c00, 0x3e0, 0x1f};
  return {0xff0000, 0xff00, 0xff};
}

}  // namespace

absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes) {
  const size_t pixels_offset = FieldAt(bytes, 10, 4);
  const size_t palette_offset = kFileHeaderBytes + FieldAt(bytes, 14, 4);
  const int64_t width = static_cast<int32_t>(FieldAt(bytes, 18, 4));
  const int64_t signed_height = static_cast<int32_t>(FieldAt(bytes, 22, 4));
  const int64_t height = std::abs(signed_height);
  const uint32_t bits = FieldAt(bytes, 28, 2);
  const uint32_t compression = FieldAt(bytes, 30, 4);
  OCTET_REQUIRE(FieldAt(bytes, 14, 4) >= 40 &&
                    (compression == kPlain || compression == kBitFields) &&
                    (bits == 24 || (std::has_single_bit(bits) && bits <= 32)),
                "is a compressed, very old or damaged BMP image; save it as PNG");
  OCTET_ASSIGN_OR_RETURN(Tensor image, AllocateImage(height, width));
  const size_t stride = RoundUp(width * bits, 32) / 8;
  if (pixels_offset + stride * height > bytes.size()) return DamagedImage("BMP", "cut short");
  const std::array<uint32_t, 3> masks = ColourMasks(bytes, bits, compression);
  auto* target = image.data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    const size_t row = pixels_offset + stride * (signed_height < 0 ? y : height - 1 - y);
    for (int64_t x = 0; x < width; ++x) {
      uint32_t pixel = FieldAt(bytes, row + x * bits / 8, CeilDiv(bits, 8));
      if (bits <= 8) {
        const size_t index = (pixel >> (8 - bits - x * bits % 8)) & ((1U << bits) - 1);
        pixel = FieldAt(bytes, palette_offset + 4 * index, 3);
      }
      for (uint32_t mask : masks) *target++ = ExtractChannel(pixel, mask);
    }
  }
  return image;
}

}  // namespace octet::internal
