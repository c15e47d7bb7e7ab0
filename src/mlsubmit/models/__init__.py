"""fit, predict, evaluate, inspect and export. They plan ordinary jobs, whose work is in DML."""
