recipe_version: 1
quantization:
  approach: post_training_static_quant
  method: mse
  percentile: 99.99
  effort: default
  target: portable
  format: qdq
  weight_bits: 8
  activation_bits: 8
  op_wise:
    head:
      weight:
        dtype: [fp32]
  rules:
    - match: Conv
      weight:
        bits: 6
  keep_float: [stem]
  calibration:
    sampling_size: 64
    dataloader:
      preprocess: v1; cover 256 256 bilinear; crop 224 224; divide 255
  tuned:
    body:
      precision: fp32
      reason: the accuracy goal needs it
      output_sqnr_db: 12.5
