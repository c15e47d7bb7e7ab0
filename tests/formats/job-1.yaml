version: 1
profile: small
script: demo
name: nightly
nvargs: {rows: 50}
exec: singlenode
stats: true
timeout: 10m
links:
  run: https://example.com/${job.id}
