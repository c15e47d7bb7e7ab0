# A study that runs as it is; docs/reference/studies.md describes every key.
#
#   mlsubmit tune conf/study.yaml --iter 30

# What a trial runs: a script, or `job: train.yaml`, or `command: python3 train.py`.
# Relative paths start at this file.
script: study.dml

# Job options apply to every trial.
nvargs: {rows: 60}
timeout: 5m

# Trials, trials.csv and report.html go here. Running the study again adds to them.
summary_base_dir: studies/curve

# gp learns from earlier trials (method: ei, ucb or pi); random and grid do not.
tuner: {name: gp, args: {method: ei}}

# The script prints rmse=NUMBER. For run time instead: {group: system_defined, name: elapsed}.
target: {group: metric, name: rmse, goal: minimize}

# Each reaches the script as a $parameter; spark.* and sysds.* are settings instead.
# An upper bound is exclusive, so k is at most 19.
parameters:
  reg: {bounds: [1e-6, 10], type: float, scale: log}
  k: {bounds: [2, 20], type: int}
  basis: {choice: [power, cosine]}
