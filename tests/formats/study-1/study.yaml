version: 1
script: demo
tuner: {name: random}
target: {name: test_r2, goal: maximize}
parameters:
  rows: {bounds: [10, 40], type: int}
  seed: {choice: [3, 7]}
