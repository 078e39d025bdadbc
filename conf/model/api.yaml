# Any OpenAI-compatible completions server that gives the prompt's log-probs. Only mode=concat.
_target_: ife.backends.server.settings.ServerModel
# The server's name for the model.
name: ???
base_url: http://localhost:8000/v1
# The environment variable with the key. null is OPENAI_API_KEY, which goes only to OpenAI or
# to this machine.
key_variable: null
# Any label. Change it to keep stored scores apart when the server's weights change.
revision: null
# The text of the model's BOS token, for a server that does not add one.
start_token: <|endoftext|>
# Prompts in one request, and requests at once.
batch_size: 20
concurrency: 4
max_retries: 8
timeout: 120
# A job that would take more tokens shows its count and stops.
token_limit: null
