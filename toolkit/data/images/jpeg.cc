// JPEG, through libjpeg's own interface: TurboJPEG reports only the first warning, and a harmless
// one would hide damage that comes later.
#include <algorithm>
#include <csetjmp>
#include <cstdio>

#include "absl/cleanup/cleanup.h"
#include "toolkit/data/images/codecs.h"

// These need <cstdio>, and this order.
// clang-format off
#include "jpeglib.h"
#include "jerror.h"
// clang-format on

namespace octet::internal {
namespace {

constexpr int kMaxProgressiveScans = 500;

struct Decoder {
  jpeg_decompress_struct state{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
  std::jmp_buf on_error{};
  char message[JMSG_LENGTH_MAX] = "too many progressive scans";
};

Decoder& DecoderOf(j_common_ptr state) { return *static_cast<Decoder*>(state->client_data); }

[[noreturn]] void OnError(j_common_ptr state) {
  state->err->format_message(state, DecoderOf(state).message);
  std::longjmp(DecoderOf(state).on_error, 1);
}

// As in Pillow, the only warning that counts is that the file ends before its pixels do.
void OnMessage(j_common_ptr state, int) {
  if (state->err->msg_code == JWRN_JPEG_EOF) OnError(state);
}

void OnProgress(j_common_ptr state) {
  Decoder& decoder = DecoderOf(state);
  if (decoder.state.input_scan_number > kMaxProgressiveScans) std::longjmp(decoder.on_error, 1);
}

// Errors arrive by longjmp, so these two hold nothing that needs a destructor.
bool ReadHeader(Decoder& decoder, std::string_view bytes) {
  if (setjmp(decoder.on_error)) return false;
  decoder.state.err = jpeg_std_error(&decoder.errors);
  decoder.errors.error_exit = OnError;
  decoder.errors.emit_message = OnMessage;
  decoder.state.client_data = &decoder;
  jpeg_create_decompress(&decoder.state);
  decoder.progress.progress_monitor = OnProgress;
  decoder.state.progress = &decoder.progress;
  jpeg_mem_src(&decoder.state, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder.state, TRUE);
  return true;
}

bool ReadPixels(Decoder& decoder, Tensor& image) {
  if (setjmp(decoder.on_error)) return false;
  jpeg_start_decompress(&decoder.state);
  while (decoder.state.output_scanline < decoder.state.output_height) {
    uint8_t* row =
        image.data<uint8_t>() + decoder.state.output_scanline * image.shape()[1] * image.shape()[2];
    jpeg_read_scanlines(&decoder.state, &row, 1);
  }
  return true;
}

// libjpeg does not convert the colours of a lossless file.
Tensor GreyToRgb(const Tensor& grey) {
  Tensor rgb = Tensor::Uninitialized(DType::kUint8, {grey.shape()[0], grey.shape()[1], 3});
  auto* light = rgb.data<uint8_t>();
  for (const uint8_t luma : grey.values<uint8_t>()) light = std::fill_n(light, 3, luma);
  return rgb;
}

// JPEG files hold CMYK inverted.
Tensor CmykToRgb(const Tensor& cmyk) {
  Tensor rgb = Tensor::Uninitialized(DType::kUint8, {cmyk.shape()[0], cmyk.shape()[1], 3});
  const auto* ink = cmyk.data<uint8_t>();
  auto* light = rgb.data<uint8_t>();
  for (int64_t i = 0, size = rgb.size(); i < size; ++i)
    light[i] = (ink[i / 3 * 4 + i % 3] * ink[i / 3 * 4 + 3] + 127) / 255;
  return rgb;
}

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes) {
  Decoder decoder;
  jpeg_decompress_struct& state = decoder.state;
  const absl::Cleanup destroy = [&] { jpeg_destroy_decompress(&state); };
  if (!ReadHeader(decoder, bytes)) return DamagedImage("JPEG", decoder.message);
  const bool cmyk = state.jpeg_color_space == JCS_CMYK || state.jpeg_color_space == JCS_YCCK;
  const bool grey = state.jpeg_color_space == JCS_GRAYSCALE;
  if (!grey) state.out_color_space = cmyk ? JCS_CMYK : JCS_RGB;
  OCTET_ASSIGN_OR_RETURN(Tensor image, AllocateImage(state.image_height, state.image_width,
                                                     cmyk ? 4 : (grey ? 1 : 3)));
  if (!ReadPixels(decoder, image)) return DamagedImage("JPEG", decoder.message);
  if (grey) return GreyToRgb(image);
  return cmyk ? CmykToRgb(image) : image;
}

}  // namespace octet::internal
