# The workloads here are kept short. A sick job and its healthy twin are judged by the same thresholds.
rules:
  data-skew: {thresholds: {min_seconds: 1, min_share: 0}}
  slow-host: {thresholds: {min_seconds: 1, min_share: 0}}
  slow-shuffle: {thresholds: {min_seconds: 1, min_share: 0}}
  straggler: {thresholds: {min_seconds: 1, min_share: 0}}
  few-tasks: {thresholds: {min_seconds: 1, min_share: 0}}
  spill: {thresholds: {min_seconds: 0, min_share: 0, min_megabytes: 1}}
  tiny-tasks: {thresholds: {min_seconds: 0.2, min_share: 0, min_tasks: 200, max_seconds_each: 0.2}}
  failed-tasks: {thresholds: {min_seconds: 1, min_share: 0}}
  idle-cores: {thresholds: {min_seconds: 20, min_share: 0}}
  startup: {thresholds: {min_seconds: 0.5, min_share: 0.1}}
  unused-executors: {thresholds: {min_seconds: 0.5}}
  evictions: {thresholds: {min_seconds: 0.2, min_share: 0.05}}
  gc: {thresholds: {min_seconds: 0.2, min_share: 0.05}}
  driver-transfers: {thresholds: {min_seconds: 0.1, min_share: 0.02}}
  java-blas: {thresholds: {min_seconds: 0.2, min_share: 0.05, min_seconds_each: 0.02}}
  recompilation: {thresholds: {min_seconds: 0.1, min_share: 0.02}}
