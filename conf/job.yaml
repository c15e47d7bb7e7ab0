# yaml-language-server: $schema=job.schema.json
# A job file: mlsubmit --job conf/job.yaml
# Any option can stand here under its one name, and a flag wins over it.
version: 1
name: nightly-demo
script: demo              # a ready script; a relative path starts at this file's folder
nvargs:
  rows: 2000              # a number; "2000" in quotes would be a string
driver_memory: 1g
config: SystemDS-config.xml
timeout: 10m
retries: 2                # only for transient faults, never for the script's own error
links:
  dashboard: https://dashboards.example.com/runs/${job.id}
