#include "toolkit/data/images/decode.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "toolkit/data/images/codecs.h"

namespace octet::internal {
namespace {

constexpr std::string_view kExifPrefix("Exif\0\0", 6);

std::string_view Part(std::string_view bytes, size_t offset, size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

std::string_view JpegExif(std::string_view bytes) {
  constexpr uint32_t kApp1 = 0xffe1;
  constexpr uint32_t kStartOfScan = 0xffda;
  for (size_t at = 2; FieldAt(bytes, at, 1) == 0xff; at += 2 + FieldAt(bytes, at + 2, 2, true)) {
    const uint32_t marker = FieldAt(bytes, at, 2, true);
    const std::string_view segment = Part(bytes, at + 4, FieldAt(bytes, at + 2, 2, true));
    if (marker == kApp1 && segment.starts_with(kExifPrefix)) return segment;
    if (marker == kStartOfScan) break;
  }
  return {};
}

std::string_view PngExif(std::string_view bytes) {
  for (size_t at = 8; at < bytes.size(); at += size_t{12} + FieldAt(bytes, at, 4, true)) {
    if (Part(bytes, at + 4, 4) == "eXIf") return Part(bytes, at + 8, FieldAt(bytes, at, 4, true));
  }
  return {};
}

std::string_view WebpExif(std::string_view bytes) {
  for (size_t at = 12; at < bytes.size(); at += 8 + RoundUp(FieldAt(bytes, at + 4, 4), 2)) {
    if (Part(bytes, at, 4) == "EXIF") return Part(bytes, at + 8, FieldAt(bytes, at + 4, 4));
  }
  return {};
}

struct Codec {
  absl::StatusOr<Tensor> (*decode)(std::string_view) = nullptr;
  std::string_view (*find_exif)(std::string_view) = nullptr;
};

Codec CodecOf(std::string_view start) {
  if (start.starts_with("\xff\xd8\xff")) return {DecodeJpeg, JpegExif};
  if (start.starts_with("\x89PNG")) return {DecodePng, PngExif};
  if (start.starts_with("RIFF") && Part(start, 8, 4) == "WEBP") return {DecodeWebp, WebpExif};
  // The small size of the second header tells a bitmap from text that begins with "BM".
  if (start.starts_with("BM") && start.size() >= 16 && start[15] == 0) return {DecodeBmp};
  return {};
}

// 1 to 8; 1 is upright.
uint32_t OrientationOf(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  const bool big_endian = exif.starts_with("MM");
  const size_t directory = FieldAt(exif, 4, 4, big_endian);
  for (size_t i = 0; i < FieldAt(exif, directory, 2, big_endian); ++i) {
    const size_t entry = directory + 2 + 12 * i;
    if (FieldAt(exif, entry, 2, big_endian) != kOrientationTag) continue;
    const uint32_t orientation = FieldAt(exif, entry + 8, 2, big_endian);
    if (orientation >= 1 && orientation <= 8) return orientation;
  }
  return 1;
}

Tensor TurnUpright(const Tensor& image, uint32_t orientation) {
  if (orientation == 1) return image;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const int64_t height = image.shape()[0];
  const int64_t width = image.shape()[1];
  Tensor upright =
      Tensor::Uninitialized(image.dtype(), transposed ? Shape{width, height, 3} : image.shape());
  const int64_t pixel_bytes = 3 * static_cast<int64_t>(SizeOf(image.dtype()));
  const auto* from = image.data<uint8_t>();
  auto* to = upright.data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const int64_t row = from_bottom ? height - 1 - y : y;
      const int64_t column = from_right ? width - 1 - x : x;
      std::copy_n(from + (row * width + column) * pixel_bytes, pixel_bytes,
                  to + (transposed ? x * height + y : y * width + x) * pixel_bytes);
    }
  }
  return upright;
}

}  // namespace

bool IsImageFile(std::string_view start) { return CodecOf(start).decode != nullptr; }

bool HasImageExtension(std::string_view path) {
  return std::ranges::any_of(
      std::array{".jpg", ".jpeg", ".png", ".webp", ".bmp"},
      [&](const char* extension) { return absl::EndsWithIgnoreCase(path, extension); });
}

absl::StatusOr<Tensor> DecodeImage(std::string_view bytes) {
  OCTET_REQUIRE(!bytes.empty(), "is empty; replace or remove it");
  const Codec codec = CodecOf(bytes);
  OCTET_REQUIRE(codec.decode, "is not a JPEG, PNG, WebP or BMP image; convert or remove it");
  OCTET_ASSIGN_OR_RETURN(const Tensor image, codec.decode(bytes));
  return codec.find_exif ? TurnUpright(image, OrientationOf(codec.find_exif(bytes))) : image;
}

absl::StatusOr<Tensor> AllocateImage(int64_t height, int64_t width, int64_t channels, DType dtype) {
  OCTET_REQUIRE(height > 0 && width > 0 && width <= kMaxImagePixels / height, "an image of ",
                height, "x", width, " is empty, or over the limit of ", kMaxImagePixels / 1'000'000,
                " megapixels; use another size");
  return Tensor::Uninitialized(dtype, {height, width, channels});
}

}  // namespace octet::internal
