defaults:
  - hf
  - _self_

# Gated: request access on the hub, then run `hf auth login`.
name: meta-llama/Llama-2-70b-hf
# Its 138 GB fit on no common GPU.
device_map: auto
