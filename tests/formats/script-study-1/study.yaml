version: 1
script: bowl.dml
driver_memory: 600m
tuner: {name: grid}
target: {name: loss}
parameters:
  k: {bounds: [1, 5], type: int}
