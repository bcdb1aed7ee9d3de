// Keeps the threads of all models in the process within its CPUs.
#ifndef OCTET_ENGINE_API_TURN_H_
#define OCTET_ENGINE_API_TURN_H_

namespace octet::internal {

// Waits until `threads` CPUs are not used by other turns, and holds them. Callers get their turns
// in the order of their arrival. One thread needs no turn, nor does a thread that has one.
class Turn {
 public:
  explicit Turn(int threads);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  bool held_;
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_API_TURN_H_
