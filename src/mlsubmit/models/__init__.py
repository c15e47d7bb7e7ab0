"""fit, predict, evaluate and export. Each plans an ordinary job; the mathematics is in DML."""
