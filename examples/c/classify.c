/* classify MODEL: classifies a drawing of trousers with the Fashion-MNIST example. */
#include <octet/octet.h>
#include <stdio.h>

int main(int argc, char** argv) {
  float pixels[28 * 28] = {0};
  for (int y = 0; y < 28; ++y) {
    for (int x = 9; x < 19; ++x) pixels[y * 28 + x] = y < 9 || x < 13 || x > 14 ? 0.8F : 0;
  }
  float scores[10] = {0};
  const OctetTensor input = {"image", OCTET_FLOAT32, 4, (const int64_t[]){1, 1, 28, 28}, pixels};
  const OctetTensor output = {NULL, OCTET_FLOAT32, 2, (const int64_t[]){1, 10}, scores};

  OctetModel* model = NULL;
  OctetError* error = octet_model_load(argc > 1 ? argv[1] : "model.int8.onnx", NULL, &model);
  if (error == NULL) error = octet_model_run_into(model, &input, 1, NULL, &output, 1);
  octet_model_free(model);
  if (error != NULL) {
    fprintf(stderr, "%s\n", octet_error_message(error));
    octet_error_free(error);
    return 1;
  }
  int best = 0;
  for (int i = 1; i < 10; ++i) best = scores[i] > scores[best] ? i : best;
  printf("class %d\n", best);
  return 0;
}
