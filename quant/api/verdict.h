// Where the summary and the report call a quantized model inaccurate, or no faster.
#ifndef OCTET_QUANT_API_VERDICT_H_
#define OCTET_QUANT_API_VERDICT_H_

namespace octet::internal {

inline constexpr double kLeastGoodSqnr = 15;
inline constexpr double kLeastUsefulSpeedup = 1.05;

}  // namespace octet::internal

#endif  // OCTET_QUANT_API_VERDICT_H_
