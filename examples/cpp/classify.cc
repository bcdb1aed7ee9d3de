// classify MODEL: classifies a drawing of trousers with the Fashion-MNIST example.
#include <octet/model.h>

#include <algorithm>
#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  auto model = octet::Model::Load(argc > 1 ? argv[1] : "model.int8.onnx", {.threads = 1});
  if (!model) {
    std::cerr << model.error().message << "\n";
    return 1;
  }
  std::vector<float> pixels(28 * 28);
  for (int y = 0; y < 28; ++y) {
    for (int x = 9; x < 19; ++x) pixels[y * 28 + x] = y < 9 || x < 13 || x > 14 ? 0.8F : 0;
  }
  auto outputs = model->Run({{"image", octet::TensorView(pixels.data(), {1, 1, 28, 28})}});
  if (!outputs) {
    std::cerr << outputs.error().message << "\n";
    return 1;
  }
  const auto scores = outputs->front().values<float>();
  std::cout << "class " << std::ranges::max_element(scores) - scores.begin() << "\n";
}
