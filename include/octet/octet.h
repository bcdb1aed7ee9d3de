/* The C API for inference, and Octet's only ABI promise.
 *
 * A function that can fail returns NULL for success, or an error that the caller must free. No
 * function aborts or prints. Handles are opaque; freeing NULL does nothing. */
#ifndef OCTET_OCTET_H_
#define OCTET_OCTET_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Element types, numbered as in ONNX. */
enum {
  OCTET_FLOAT32 = 1,
  OCTET_UINT8 = 2,
  OCTET_INT8 = 3,
  OCTET_UINT16 = 4,
  OCTET_INT16 = 5,
  OCTET_INT32 = 6,
  OCTET_INT64 = 7,
  OCTET_BOOL = 9,
  OCTET_FLOAT16 = 10,
  OCTET_FLOAT64 = 11,
  OCTET_UINT32 = 12,
  OCTET_UINT64 = 13,
  OCTET_BFLOAT16 = 16
};

/* Error codes; <octet/result.h> explains them. */
enum {
  OCTET_INVALID_INPUT = 1,
  OCTET_UNSUPPORTED = 2,
  OCTET_FILE_ERROR = 3,
  OCTET_OUT_OF_RESOURCES = 4,
  OCTET_CANCELLED = 5,
  OCTET_INTERNAL = 6
};

enum { OCTET_LOG_INFO = 0, OCTET_LOG_WARNING = 1 };

/* Backend in <octet/model.h> explains them. Loading refuses any other value. */
enum { OCTET_BACKEND_AUTO = 0, OCTET_BACKEND_ONEDNN = 1 };

typedef struct OctetError OctetError;
typedef struct OctetOptions OctetOptions;
typedef struct OctetModel OctetModel;
typedef struct OctetOutputs OctetOutputs;
typedef struct OctetCancel OctetCancel;
typedef struct OctetState OctetState;

/* A dense, row-major tensor. It owns nothing. In a declaration, `data` is NULL, a dynamic extent
 * is -1, and so is an unknown rank. */
typedef struct OctetTensor {
  const char* name;
  int32_t dtype;
  int32_t rank;
  const int64_t* shape;
  void* data;
} OctetTensor;

/* Such as "0.1.0". */
const char* octet_version(void);

int32_t octet_error_code(const OctetError* error);
const char* octet_error_message(const OctetError* error);
void octet_error_free(OctetError* error);

/* Settings for loading; ModelOptions in <octet/model.h> explains them. NULL if memory runs out. */
OctetOptions* octet_options_new(void);
void octet_options_set_threads(OctetOptions* options, int32_t threads);
void octet_options_set_max_cached_plans(OctetOptions* options, int32_t plans);
void octet_options_set_low_memory(OctetOptions* options, int32_t enabled);
void octet_options_set_backend(OctetOptions* options, int32_t backend);
void octet_options_set_log(OctetOptions* options,
                           void (*log)(void* context, int32_t level, const char* message),
                           void* context);
void octet_options_free(OctetOptions* options);

/* `options` may be NULL. Neither it nor `bytes` is needed after the call. */
OctetError* octet_model_load(const char* path, const OctetOptions* options, OctetModel** model);
OctetError* octet_model_load_from_memory(const void* bytes, size_t size,
                                         const OctetOptions* options, OctetModel** model);
/* No call on the model may be in progress. All others may be made from any threads at once. */
void octet_model_free(OctetModel* model);

/* The declarations, valid as long as the model. */
const OctetTensor* octet_model_inputs(const OctetModel* model, size_t* count);
const OctetTensor* octet_model_outputs(const OctetModel* model, size_t* count);

/* Plans and packs weights for the named inputs' shapes; types and data are not read. Inputs with a
 * fixed shape may be left out. */
OctetError* octet_model_warm_up(const OctetModel* model, const OctetTensor* inputs, size_t count);

/* Runs on inputs that are matched by name and read in place. `cancel` may be NULL. */
OctetError* octet_model_run(const OctetModel* model, const OctetTensor* inputs, size_t input_count,
                            const OctetCancel* cancel, OctetOutputs** outputs);

/* The same into the caller's buffers: one per output of the model, in order, with the right types
 * and shapes. Their names are not read. */
OctetError* octet_model_run_into(const OctetModel* model, const OctetTensor* inputs,
                                 size_t input_count, const OctetCancel* cancel,
                                 const OctetTensor* outputs, size_t output_count);

/* The results of a run, in the model's order, valid until they are freed. */
const OctetTensor* octet_outputs_get(const OctetOutputs* outputs, size_t* count);
void octet_outputs_free(OctetOutputs* outputs);

/* An input that takes what an output gave in the call before. `initial` may be NULL. */
typedef struct OctetStatePair {
  const char* input;
  const char* output;
  const OctetTensor* initial;
} OctetStatePair;

/* What a model remembers between the calls of one stream; <octet/state.h> explains it. A state
 * serves one call at a time, and may outlive its model's handle. */
OctetError* octet_state_new(const OctetModel* model, int64_t capacity, const OctetStatePair* pairs,
                            size_t pair_count, OctetState** state);
void octet_state_free(OctetState* state);

/* What a run with the state takes and gives, valid as long as the state. */
const OctetTensor* octet_state_inputs(const OctetState* state, size_t* count);
const OctetTensor* octet_state_outputs(const OctetState* state, size_t* count);

/* As octet_model_run and octet_model_run_into, with those inputs and outputs. */
OctetError* octet_state_run(OctetState* state, const OctetTensor* inputs, size_t input_count,
                            const OctetCancel* cancel, OctetOutputs** outputs);
OctetError* octet_state_run_into(OctetState* state, const OctetTensor* inputs, size_t input_count,
                                 const OctetCancel* cancel, const OctetTensor* outputs,
                                 size_t output_count);

int64_t octet_state_length(const OctetState* state);
int64_t octet_state_capacity(const OctetState* state);
void octet_state_reset(OctetState* state);
OctetError* octet_state_truncate(OctetState* state, int64_t length);

/* Once requested, from any thread, every run that was given it ends before its next kernel. */
OctetCancel* octet_cancel_new(void);
void octet_cancel_request(OctetCancel* cancel);
void octet_cancel_free(OctetCancel* cancel);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* OCTET_OCTET_H_ */
