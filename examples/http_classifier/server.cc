// An image classifier over HTTP.
//
//   http_classifier MODEL [--port 8080] [--host 127.0.0.1] [--preprocess imagenet]
//
//   POST /classify   the body is a JPEG, PNG, WebP or BMP file; the answer is {"class": N}
//   POST /reload     loads MODEL again, and swaps it in once it is warm
#include <httplib.h>
#include <octet/data.h>
#include <octet/model.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace {

constexpr size_t kMaxRequestBytes = 8 << 20;

struct Classifier {
  octet::Model model;
  octet::Preprocessing preprocessing;
};

octet::Result<Classifier> Load(const std::string& path, std::string preset) {
  // Each request has a thread of its own, so one thread per run gives the most throughput.
  auto model = octet::Model::Load(path, {.threads = 1});
  if (!model) return model.error();
  if (model->inputs().size() != 1 || !model->inputs()[0].shape || model->outputs().empty() ||
      model->outputs()[0].dtype != octet::DType::kFloat32) {
    return octet::Error{octet::ErrorCode::kInvalidInput, path + ": is not an image classifier"};
  }
  if (preset.empty()) preset = model->Metadata("octet.preprocess");
  if (preset.empty()) {
    return octet::Error{octet::ErrorCode::kInvalidInput,
                        path + ": records no preprocessing; give --preprocess"};
  }
  octet::Shape shape = *model->inputs()[0].shape;
  if (!shape.empty() && shape[0] < 0) shape[0] = 1;
  if (std::ranges::count(shape, -1) == 0) {
    if (auto warm = model->WarmUp({{model->inputs()[0].name, shape}}); !warm) return warm.error();
  }
  return Classifier{*model, {.preset = preset}};
}

octet::Result<std::string> Classify(const Classifier& classifier, const std::string& image) {
  const octet::TensorInfo& input = classifier.model.inputs()[0];
  const auto pixels = octet::PrepareImage(image, input, classifier.preprocessing);
  if (!pixels) return pixels.error();
  const auto outputs = classifier.model.Run({{input.name, *pixels}});
  if (!outputs) return outputs.error();
  const auto scores = outputs->front().values<float>();
  return "{\"class\": " + std::to_string(std::ranges::max_element(scores) - scores.begin()) + "}\n";
}

// Requests in progress keep the model that they started with.
class Current {
 public:
  explicit Current(Classifier classifier) : classifier_(std::move(classifier)) {}

  Classifier Get() const {
    const std::lock_guard lock(mutex_);
    return classifier_;
  }

  void Set(Classifier classifier) {
    const std::lock_guard lock(mutex_);
    std::swap(classifier_, classifier);
  }

 private:
  mutable std::mutex mutex_;
  Classifier classifier_;
};

void Refuse(httplib::Response& response, int status, const octet::Error& error) {
  response.status = status;
  response.set_content(error.message + "\n", "text/plain");
}

int Serve(const std::string& path, const std::string& host, int port, const std::string& preset) {
  auto first = Load(path, preset);
  if (!first) {
    std::cerr << first.error().message << "\n";
    return 1;
  }
  Current current(*std::move(first));
  httplib::Server server;
  server.set_payload_max_length(kMaxRequestBytes);
  server.set_tcp_nodelay(true);
  // Reading the body here accepts any content type, also the form type that curl sends by default.
  server.Post("/classify", [&](const httplib::Request& request, httplib::Response& response,
                               const httplib::ContentReader& read) {
    if (request.is_multipart_form_data())
      return Refuse(response, 415, {.message = "send the image itself as the body"});
    std::string image;
    const bool whole = read([&](const char* bytes, size_t size) {
      return image.append(bytes, size).size() <= kMaxRequestBytes;
    });
    if (!whole) return Refuse(response, 413, {.message = "the image is incomplete, or over 8 MiB"});
    const auto answer = Classify(current.Get(), image);
    if (!answer) return Refuse(response, 400, answer.error());
    response.set_content(*answer, "application/json");
  });
  server.Post("/reload", [&](const httplib::Request&, httplib::Response& response) {
    auto next = Load(path, preset);
    if (!next) return Refuse(response, 500, next.error());
    current.Set(*std::move(next));
    response.set_content("reloaded\n", "text/plain");
  });
  if (port == 0) {
    port = server.bind_to_any_port(host);
  } else if (!server.bind_to_port(host, port)) {
    port = -1;
  }
  if (port < 0) {
    std::cerr << "cannot listen on " << host << "; choose another --host or --port\n";
    return 1;
  }
  std::cout << "listening on " << host << ":" << port << "\n" << std::flush;
  return server.listen_after_bind() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  std::map<std::string, std::string> flags = {
      {"--host", "127.0.0.1"}, {"--port", "8080"}, {"--preprocess", ""}};
  bool valid = argc % 2 == 0;
  for (int i = 2; valid && i < argc; i += 2)
    valid = !flags.insert_or_assign(argv[i], argv[i + 1]).second;
  const std::string& digits = flags["--port"];
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
  if (!valid || error != std::errc() || *end != '\0') {
    std::cerr << "usage: http_classifier MODEL [--port 8080] [--host 127.0.0.1] [--preprocess P]\n";
    return 2;
  }
  return Serve(argv[1], flags["--host"], port, flags["--preprocess"]);
}
