"""What Python callers and the command line both go through. `mlsubmit` exports the public part."""
