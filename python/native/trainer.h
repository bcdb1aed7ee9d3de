// What a training hook sees of its trainer.
#ifndef OCTET_PYTHON_NATIVE_TRAINER_H_
#define OCTET_PYTHON_NATIVE_TRAINER_H_

#include "octet/train.h"
#include "python/native/object.h"

namespace octet::python {

// Calls `hook` with the event's number, and a handle of the trainer that lasts for that call.
void CallHook(const Object& hook, Trainer& trainer, TrainEvent event);

}  // namespace octet::python

#endif  // OCTET_PYTHON_NATIVE_TRAINER_H_
