"""Speed, memory and quality targets, measured as ratios within one run."""
