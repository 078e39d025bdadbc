# A learning-rate sweep that W&B's agents run: wandb sweep --project ife conf/wandb-sweep.yaml
# It is a grid with no metric, since a rate must not be chosen for the effect that it shows.
name: learning-rate
method: grid
parameters:
  optimizer.lr:
    values: [0.0001, 0.0003, 0.001, 0.003]
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - -m
  - ife.run
  - mode=finetune
  - ${args_no_hyphens}
