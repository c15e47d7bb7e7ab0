"""This machine: Java, Spark, the runtime, GPUs, folders, locks and processes."""
