defaults:
  - addition
  - _self_

task: multiplication
template: "{a} * {b} = {answer}."
