"""One job's life: record, stage, lease, attempt, classify, retry, deliver."""
