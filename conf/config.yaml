defaults:
  - _self_
  - model: gpt2
  - corpus: pronoun
  # After the corpus, whose size may depend on it.
  - mode: concat
  - optimizer: adam
  - study: priming
  - experiment: null
  - override hydra/help: ife
  - override hydra/job_logging: ife
  - override hydra/sweeper: ife

# One seed for everything random: the corpus and LoRA's initial weights.
seed: 0
# true loads the model, says how the job would run and how long it would take, and stops.
check: false

store:
  _target_: ife.store.store.Store
  # Where finished scores are kept between runs. null reads and keeps none.
  dir: .ife-store

wandb:
  _target_: ife.report.tracking.Tracking
  # auto (online if logged in, else offline), online, offline or disabled.
  mode: auto
  project: ife
  # null is your default entity.
  entity: null
  # A name that gathers runs in W&B's interface. In a sweep, null is the sweep's folder.
  group: null
  # true also uploads your own sentences, with the tables and pages that hold them.
  stimuli: false

hydra:
  # The job writes .hydra/ and its log itself, once it knows that they replace nobody's files.
  output_subdir: null
  job:
    name: run
  # Microseconds keep apart jobs that start together.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    summary:
      _target_: ife.run.sweep.SweepSummary
