"""A job's life: record, stage, attempt, classify, retry, deliver, and recovery."""
