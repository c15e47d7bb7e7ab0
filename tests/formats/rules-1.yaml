version: 1
rules:
  data-skew:
    problem: Uneven data
    evidence: Task {task} read {size}.
    thresholds: {min_seconds: 0, min_tasks: 2, min_size_ratio: 1.5}
report:
  findings: Results
