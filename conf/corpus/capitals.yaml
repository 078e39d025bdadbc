defaults:
  - addition
  - _self_

task: capitals
template: "The capital of {country} is {answer}."
demonstrations: 68
targets: 40
