"""Where a driver runs: in a process, in a warm JVM or on a cluster. See `base`."""
