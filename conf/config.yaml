# Profiles: mlsubmit --profile NAME, or MLSUBMIT_PROFILE=NAME.
# Copy this to ~/.config/mlsubmit/config.yaml, or to mlsubmit.yaml in a project's top folder.
version: 1
profiles:
  default:                # applies when no profile is named
    timeout: 12h
  interactive:
    warm: true
    driver_memory: 2g
  cluster:
    master: yarn
    deploy_mode: cluster
    queue: default
    num_executors: 4
    executor_memory: 8g
    retries: 2
    conf:
      spark.executor.memoryOverhead: 1g
