defaults:
  - default

app_name: ife
template: |
  ife measures structural priming and its inverse frequency effect in a language model.

  == Examples ==
  python -m ife.run
  python -m ife.run corpus=nopronoun corpus.targets_per_verb=10
  python -m ife.run -m model=gpt2,llama2-7b mode=concat,finetune
  python -m ife.run -m mode=finetune mode.update=lora optimizer.lr=1e-4,3e-4,1e-3
  python -m ife.run model=HuggingFaceTB/SmolLM2-135M corpus=file corpus.path=my.csv

  == Groups (group=choice) ==
  $APP_CONFIG_GROUPS
  == Settings (key=value) ==
  These belong to the current choices. For others, try: python -m ife.run mode=finetune --help

  $CONFIG
  model also takes a hub id or a folder. -m runs every combination of comma-separated values.
  --hydra-help lists Hydra's own flags.
