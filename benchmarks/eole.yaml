# Eole's side of time_to_quality.py, which adds the paths.
seed: 1
share_vocab: false
src_vocab_size: 32000
tgt_vocab_size: 32000
transforms: [sentencepiece]
report_every: 100
model:
  architecture: transformer
  hidden_size: 128
  heads: 4
  rope_config: {rotary_interleave: false}
  transformer_ff: 384
  encoder: {layers: 3}
  decoder: {layers: 2}
  share_decoder_embeddings: true
  embeddings: {word_vec_size: 128, position_encoding_type: Rotary}
training:
  self_attn_backend: pytorch
  compute_dtype: bf16  # fp32 is faster on a CPU without bfloat16 instructions
  num_workers: 0
  batch_type: tokens
  batch_size: 1024
  bucket_size: 32768
  normalization: tokens
  optim: adamw
  adam_beta2: 0.98
  learning_rate: 0.0015
  decay_method: cosine
  max_grad_norm: 1.0
  label_smoothing: 0.1
  dropout: [0.1]
  attention_dropout: [0.0]
  param_init_method: xavier_uniform
  valid_steps: 1000000
  train_steps: 1000000
  save_checkpoint_steps: 1000000
