# Any causal language model that transformers can load.
_target_: ife.backends.hf.settings.LocalModel
# A hub id or a folder, of a model or of a peft adapter.
name: ???
# A branch, tag or commit on the hub. Training checkpoints are often branches.
revision: null
# auto, float32, bfloat16 or float16. auto is float32 on a CPU and the checkpoint's type on a GPU.
dtype: auto
# null, 8bit or 4bit, through bitsandbytes.
quantization: null
# true gives the prime as the user's turn and scores the target as the reply.
chat_template: false
# The token that every text starts from, as its text or its number. null is what the tokenizer
# itself puts first, or else BOS or EOS.
start_token: null
# auto, cpu, cuda, cuda:1, mps...
device: auto
# auto spreads the layers over the GPUs, then the host's memory, then offload_dir.
device_map: null
# The most to take for weights, as in {0: 20GiB, cpu: 64GiB}. null is a GPU's free memory, and
# all of the host's.
max_memory: null
offload_dir: null
# tree, or plain for one sequence at a time.
scorer: tree
# Tokens in one pass of the tree scorer. null fits them to the device.
batch_nodes: null
# On a CPU, use oneDNN's linear layers where they are faster, and reuse freed memory.
cpu_kernels: true
