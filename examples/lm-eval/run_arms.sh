#!/bin/sh
# Runs one lm-eval task on three versions of a model, and leaves their results where task.yaml expects them.
set -eu
cd "$(dirname "$0")"

run() {
  rm -rf "out/$1" # lm-eval adds each run to the folder, and a candidate must be one run
  lm_eval --model hf --model_args "pretrained=distilbert/distilgpt2,$2" --device cpu --batch_size 16 \
    --include_path tasks --tasks agreement --log_samples --output_path "out/$1"
}

run full dtype=float32
run bfloat16 dtype=bfloat16
run pruned dtype=float32,n_layer=2
