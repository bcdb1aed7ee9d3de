#include "toolkit/data/images/codecs.h"

#include <csetjmp>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "png.h"
#include "webp/decode.h"

namespace octet::internal {
namespace {

const uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

size_t RowBytes(const Tensor& image) { return image.bytes() / image.shape()[0]; }

struct PngInput {
  std::string_view rest;
  std::string error;
};

void ReadPngBytes(png_structp png, png_bytep target, size_t count) {
  std::string_view& rest = static_cast<PngInput*>(png_get_io_ptr(png))->rest;
  if (count > rest.size()) png_error(png, "cut short");
  std::memcpy(target, rest.data(), count);
  rest.remove_prefix(count);
}

void OnPngError(png_structp png, png_const_charp message) {
  static_cast<PngInput*>(png_get_error_ptr(png))->error = message;
  png_longjmp(png, 1);
}

// libpng reports errors by longjmp, so these two hold nothing that needs a destructor.
// Returns the number of interlace passes, or 0 on an error.
int ReadPngHeader(png_structp png, png_infop info) {
  if (setjmp(png_jmpbuf(png))) return 0;
  png_read_info(png, info);
  png_set_expand(png);
  png_set_swap(png);  // PNG is big-endian.
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  return passes;
}

bool ReadPngPass(png_structp png, Tensor& image) {
  if (setjmp(png_jmpbuf(png))) return false;
  for (int64_t y = 0; y < image.shape()[0]; ++y) {
    png_read_row(png, image.data<uint8_t>() + y * RowBytes(image), nullptr);
  }
  return true;
}

}  // namespace

absl::StatusOr<Tensor> DecodePng(std::string_view bytes) {
  PngInput input{bytes};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &input, OnPngError,
                                           [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  if (!info) throw std::bad_alloc();
  png_set_read_fn(png, &input, ReadPngBytes);
  const int passes = ReadPngHeader(png, info);
  if (passes == 0) return DamagedImage("PNG", input.error);
  OCTET_ASSIGN_OR_RETURN(
      Tensor image,
      AllocateImage(png_get_image_height(png, info), png_get_image_width(png, info), 3,
                    png_get_bit_depth(png, info) == 16 ? DType::kUint16 : DType::kUint8));
  if (png_get_rowbytes(png, info) != RowBytes(image)) return DamagedImage("PNG", "odd pixels");
  for (int pass = 0; pass < passes; ++pass) {
    if (!ReadPngPass(png, image)) return DamagedImage("PNG", input.error);
  }
  return image;
}

absl::StatusOr<Tensor> DecodeWebp(std::string_view bytes) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(Unsigned(bytes), bytes.size(), &features) != VP8_STATUS_OK) {
    return DamagedImage("WebP", "bad header");
  }
  OCTET_REQUIRE(!features.has_animation, "is an animated WebP; save one frame of it");
  OCTET_ASSIGN_OR_RETURN(Tensor image, AllocateImage(features.height, features.width));
  if (!WebPDecodeRGBInto(Unsigned(bytes), bytes.size(), image.data<uint8_t>(), image.bytes(),
                         features.width * 3)) {
    return DamagedImage("WebP", "bad or missing pixels");
  }
  return image;
}

}  // namespace octet::internal
