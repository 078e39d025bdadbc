defaults:
  - config
  - override study: probes
  - _self_

hydra:
  help:
    template: |
      ife.probe trains classifiers on a model's hidden states, at every layer and five positions.

      == Examples ==
      python -m ife.probe
      python -m ife.probe model=gpt2-large corpus=nopronoun study.pairs=400

      == Groups (group=choice) ==
      $APP_CONFIG_GROUPS
      == Settings (key=value) ==
      $CONFIG
