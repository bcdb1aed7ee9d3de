// EpilogueSteps on a tile of sums that is still in registers.
#ifndef OCTET_KERNELS_MICRO_INT8_EPILOGUE_H_
#define OCTET_KERNELS_MICRO_INT8_EPILOGUE_H_

#include <cstring>

#include "kernels/micro/micro.h"
#include "kernels/simd/vector_math.h"

OCTET_SIMD_BEGIN

// Int8Loops::finish.
void Finish(const int32_t* sums, int64_t rows, const PanelOutput& to);

// A panel's sums are not aligned, so they may reach into one more cache line.
OCTET_INLINE void PrefetchSums(const int32_t* sums) {
  PrefetchStream<sizeof(int32_t) * kPanel + 1, 0>(sums);
}

// Starts to fetch what Finish is sure to touch, which a model's weights have long pushed out.
OCTET_INLINE void ExpectFinish(const PanelOutput& to) {
  constexpr int kListBytes = sizeof(float) * kPanel;
  PrefetchStream<kListBytes, 0>(to.constants + EpilogueSteps::kScale * kWidestPanel);
  PrefetchStream<kListBytes, 0>(to.constants + EpilogueSteps::kShift * kWidestPanel);
  if (to.weight_sums != nullptr) PrefetchSums(to.weight_sums);
  __builtin_prefetch(to.output);
}

template <int kCount>
OCTET_INLINE void ActivateQuickly(const QuickActivation& quick, Floats (&y)[kCount]) {
  // Floats that are not negative compare as integers, which leaves the multipliers free.
  const Ints limit = As<Ints>(Splat(quick.limit));
  Floats a[kCount];
  Floats relu[kCount];
  OCTET_UNROLL
  for (int i = 0; i < kCount; ++i) {
    a[i] = As<Floats>(MinOfIntegers(As<Ints>(Abs(y[i])), limit));
    relu[i] = As<Floats>(MaxOfIntegers(As<Ints>(y[i]), Ints{}));
  }
  // With few registers both stay in memory, so that the registers go to the polynomial.
  const auto stored = [](const Floats(&values)[kCount]) -> const Floats* {
    return kRegisters < 4 * kCount ? FromMemory(values) : values;
  };
  const Floats* const stored_relu = stored(relu);
  const float* coefficient = &quick.polynomial[quick.degree - 1];
  const Floats highest = Splat(coefficient[1]);
  const Floats next = Splat(coefficient[0]);
  OCTET_STAGE(y, i, MulAdd(a[i], highest, next));
  do {
    const Floats constant = Splat(*--coefficient);
    const Floats* const stored_a = stored(a);
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) ScaleAndAdd(y[i], stored_a[i], constant);
  } while (coefficient != quick.polynomial.data());
  OCTET_UNROLL
  for (int squarings = 0; squarings < 3; ++squarings) OCTET_STAGE(y, i, y[i] * y[i]);
  const Floats* const stored_a = stored(a);
  OCTET_STAGE(y, i, NegMulAdd(y[i], stored_a[i], stored_relu[i]));
}

// Applies `function` to as many vectors at a time as leave registers for its temporaries.
template <int kMost, int kCount, typename Function>
OCTET_INLINE void InGroups(Floats (&y)[kCount], const Function& function) {
  constexpr int kGroup = kCount % kMost == 0 ? kMost : kCount;
  OCTET_UNROLL
  for (int first = 0; first < kCount; first += kGroup) {
    Floats group[kGroup];
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) group[i] = y[first + i];
    function(group);
    OCTET_UNROLL
    for (int i = 0; i < kGroup; ++i) y[first + i] = group[i];
  }
}

// The sinks take tiles of kVectors vectors a row, as sums[row * kVectors + vector]. A tile's rows
// are the pixels `pixel`, `pixel + pixel_step` and so on.
//
// Layers with few input channels feel every instruction, so each Form has its own code. All but
// kAny need whole vectors.
template <int kVectors, EpilogueSteps::Form kForm = EpilogueSteps::kAny>
class EpilogueSink {
 public:
  OCTET_INLINE explicit EpilogueSink(const PanelOutput& to)
      : to_(to),
        constants_(to.constants),
        output_(to.output),
        output_stride_(to.output_stride),
        output_step_(to.output_step),
        has_high_(to.steps->has_high) {}

  // Starts to fetch the residual of a tile whose sums are about to be made.
  template <int kRows>
  OCTET_INLINE void Expect(int64_t pixel) const {
    if (kForm == EpilogueSteps::kRequantizes) return;
    const PanelOutput& to = FromMemory(to_);
    if (to.residual == nullptr) return;
    const uint8_t* const first = to.residual + pixel * to.residual_stride;
    OCTET_UNROLL
    for (int row = 0; row < kRows; ++row) __builtin_prefetch(first + row * to.residual_step);
  }

  template <int kCount>
  OCTET_INLINE void Put(Ints (&sums)[kCount], int64_t pixel) const {
    if constexpr (kForm == EpilogueSteps::kAny) return PutAny(sums, pixel);
    Floats y[kCount];
    OCTET_STAGE(y, i, ToFloats(sums[i]));
    Affine(EpilogueSteps::kScale, EpilogueSteps::kShift, y);
    if constexpr (kForm == EpilogueSteps::kCommon) {
      ActivateBetweenResiduals(FromMemory(to_), pixel, y);
    } else if (has_high_) [[unlikely]] {
      LimitAbove(y);
    }
    OCTET_STAGE(sums, i, Round(y[i]));
    StoreLevelRows<kVectors>(sums, output_ + pixel * output_stride_, output_step_, AllLanes{});
  }

 private:
  template <int kCount>
  OCTET_INLINE void PutAny(Ints (&sums)[kCount], int64_t pixel) const {
    const PanelOutput& to = FromMemory(to_);
    const EpilogueSteps& steps = *to.steps;
    if (to.pixel_scales != nullptr) SubtractZeroPoints(to, pixel, sums);
    if (steps.output == DType::kInt32) return StoreWide(to, pixel, sums);
    Floats y[kCount];
    OCTET_STAGE(y, i, ToFloats(sums[i]));
    if (to.pixel_scales != nullptr)
      OCTET_STAGE(y, i, y[i] * Splat(to.pixel_scales[pixel + i / kVectors]));
    Affine(EpilogueSteps::kScale, EpilogueSteps::kShift, y);
    ActivateBetweenResiduals(to, pixel, y);
    if (steps.output == DType::kFloat32) return StoreWide(to, pixel, y);
    if (steps.rounds_with_care) {
      // What is too large for int32 would come out as its lowest value.
      OCTET_STAGE(sums, i,
                  Round(Max(Min(Splat(1e9), y[i]), Splat(-1e9))) +
                      As<Ints>(Constant(EpilogueSteps::kZeroPoint, i % kVectors)));
    } else {
      OCTET_STAGE(sums, i, Round(y[i]));
    }
    uint8_t* const first = to.output + pixel * to.output_stride;
    if (LastLanes(to) == kLanes)
      return StoreLevelRows<kVectors>(sums, first, to.output_step, AllLanes{});
    StoreLevelRows<kVectors>(sums, first, to.output_step, LastLanes(to));
  }

  template <int kCount>
  OCTET_INLINE void ActivateBetweenResiduals(const PanelOutput& to, int64_t pixel,
                                             Floats (&y)[kCount]) const {
    const EpilogueSteps& steps = *to.steps;
    AddResidual(to, steps.residual_first, pixel, y);
    if (steps.activation.kind != Activation::kNone) {
      ApplyActivation(steps, y);
      Affine(EpilogueSteps::kPostScale, EpilogueSteps::kPostShift, y);
    } else {
      if (steps.has_low) LimitBelow(y);
      if (steps.has_high) LimitAbove(y);
    }
    AddResidual(to, steps.residual_last, pixel, y);
  }

  OCTET_INLINE static int LastLanes(const PanelOutput& to) {
    return to.channels - (kVectors - 1) * kLanes;
  }

  OCTET_INLINE Floats Constant(EpilogueSteps::List list, int v) const {
    return LoadFloats(constants_ + list * kWidestPanel + v * kLanes);
  }

  template <int kCount>
  OCTET_INLINE void Affine(EpilogueSteps::List scales, EpilogueSteps::List shifts,
                           Floats (&y)[kCount]) const {
    Floats scale[kVectors];
    Floats shift[kVectors];
    OCTET_STAGE(scale, v, Constant(scales, v));
    OCTET_STAGE(shift, v, Constant(shifts, v));
    OCTET_STAGE(y, i, MulAdd(y[i], scale[i % kVectors], shift[i % kVectors]));
  }

  template <int kCount>
  OCTET_INLINE void LimitBelow(Floats (&y)[kCount]) const {
    Floats low[kVectors];
    OCTET_STAGE(low, v, Constant(EpilogueSteps::kLow, v));
    OCTET_STAGE(y, i, Max(low[i % kVectors], y[i]));
  }

  template <int kCount>
  OCTET_INLINE void LimitAbove(Floats (&y)[kCount]) const {
    Floats high[kVectors];
    OCTET_STAGE(high, v, Constant(EpilogueSteps::kHigh, v));
    OCTET_STAGE(y, i, Min(high[i % kVectors], y[i]));
  }

  template <int kCount>
  OCTET_INLINE static void SubtractZeroPoints(const PanelOutput& to, int64_t pixel,
                                              Ints (&sums)[kCount]) {
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const auto weights = As<WrappingInts>(LoadInts(to.weight_sums + i % kVectors * kLanes));
      const auto factor = static_cast<uint32_t>(-to.pixel_zero_points[pixel + i / kVectors]);
      Accumulate(sums[i], As<Ints>(weights * factor));
    }
  }

  template <int kCount>
  OCTET_INLINE void AddResidual(const PanelOutput& to, DType dtype, int64_t pixel,
                                Floats (&y)[kCount]) const {
    if (dtype == DType::kUndefined) return;
    const uint8_t* const first = to.residual + pixel * to.residual_stride;
    const int64_t step = to.residual_step;
    Floats scale[kVectors];
    OCTET_STAGE(scale, v, Constant(EpilogueSteps::kResidualScale, v));
    if (kForm != EpilogueSteps::kAny || dtype == DType::kUint8) {
      OCTET_STAGE(y, i,
                  MulAdd(ToFloats(WidenToInts(first + i / kVectors * step + i % kVectors * kLanes)),
                         scale[i % kVectors], y[i]));
      return;
    }
    const int lanes = LastLanes(to);
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const uint8_t* const from = first + i / kVectors * step + i % kVectors * kVectorBytes;
      const Ints bits = (i + 1) % kVectors == 0 ? LoadInts(from, lanes) : LoadInts(from);
      Pin(y[i] = MulAdd(As<Floats>(bits), scale[i % kVectors], y[i]));
    }
  }

  template <int kCount>
  OCTET_INLINE static void ApplyActivation(const EpilogueSteps& steps, Floats (&y)[kCount]) {
    const Activation::Kind kind = steps.activation.kind;
    if (steps.quick.limit > 0) {
      InGroups<(kCount > 8 || kRegisters > 16 ? 4 : 8)>(
          y, [&](auto& group) OCTET_INLINE_LAMBDA { ActivateQuickly(steps.quick, group); });
    } else if (kForm == EpilogueSteps::kAny && kind == Activation::kSwish) {
      InGroups<(kRegisters > 16 ? 4 : 1)>(y, [&](auto& group) OCTET_INLINE_LAMBDA {
        Activate<Activation::kSwish>(group, steps.activation.alpha, 0);
      });
    } else if (kForm != EpilogueSteps::kAny || kind == Activation::kHardSwish) {
      Activate<Activation::kHardSwish>(y, 0, 0);
    } else {
      // The others are too rare to have their code in every loop.
      alignas(kVectorBytes) float stored[kCount * kLanes];
      OCTET_UNROLL
      for (int i = 0; i < kCount; ++i) StoreFloats(stored + i * kLanes, y[i]);
      steps.activate(steps.activation, {stored}, {stored}, {1, kCount * kLanes});
      OCTET_STAGE(y, i, LoadFloats(stored + i * kLanes));
    }
  }

  template <typename Vector, int kCount>
  OCTET_INLINE static void StoreWide(const PanelOutput& to, int64_t pixel,
                                     const Vector (&values)[kCount]) {
    uint8_t* const first = to.output + pixel * to.output_stride;
    const int64_t step = to.output_step;
    const int lanes = LastLanes(to);
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      uint8_t* const address = first + i / kVectors * step + i % kVectors * kVectorBytes;
      if ((i + 1) % kVectors != 0 || lanes == kLanes) [[likely]] {
        StoreInts(address, As<Ints>(values[i]));
      } else {
        StoreInts(address, As<Ints>(values[i]), lanes);
      }
    }
  }

  const PanelOutput& to_;
  const float* constants_;
  uint8_t* output_;
  int64_t output_stride_;
  int64_t output_step_;
  bool has_high_;
};

// Calls body.template operator()<kVectors, Sink>() with the fastest sink for `to`.
template <typename Body>
OCTET_INLINE void WithSink(const PanelOutput& to, const Body& body) {
  const auto call = [&]<EpilogueSteps::Form kForm>() {
    if (to.channels > kLanes) return body.template operator()<2, EpilogueSink<2, kForm>>();
    body.template operator()<1, EpilogueSink<1, kForm>>();
  };
  const EpilogueSteps::Form form = to.channels % kLanes == 0 ? to.steps->form : EpilogueSteps::kAny;
  if (form == EpilogueSteps::kRequantizes)
    return call.template operator()<EpilogueSteps::kRequantizes>();
  if (form == EpilogueSteps::kCommon) return call.template operator()<EpilogueSteps::kCommon>();
  call.template operator()<EpilogueSteps::kAny>();
}

// Leaves the sums as they are, in rows of a whole panel.
template <int kVectors>
struct SumSink {
  template <int kRows>
  OCTET_INLINE void Expect(int64_t /*row*/) const {}

  template <int kCount>
  OCTET_INLINE void Put(const Ints (&tile)[kCount], int64_t row) const {
    OCTET_UNROLL
    for (int i = 0; i < kCount; ++i)
      StoreInts(sums + (row + i / kVectors) * kPanel + i % kVectors * kLanes, tile[i]);
  }

  int32_t* sums;
};

// The destination of the rows from `pixel` on.
OCTET_INLINE PanelOutput Advanced(PanelOutput to, int64_t pixel) {
  to.output += pixel * to.output_stride;
  if (to.residual != nullptr) to.residual += pixel * to.residual_stride;
  if (to.pixel_scales != nullptr) {
    to.pixel_scales += pixel;
    to.pixel_zero_points += pixel;
  }
  return to;
}

OCTET_SIMD_END

#endif  // OCTET_KERNELS_MICRO_INT8_EPILOGUE_H_
