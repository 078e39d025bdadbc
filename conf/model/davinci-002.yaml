defaults:
  - api
  - _self_

# OpenAI announced its shutdown for 2026-09-28.
name: davinci-002
base_url: https://api.openai.com/v1
