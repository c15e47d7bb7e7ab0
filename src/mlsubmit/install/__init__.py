"""Finding Java, Spark and the runtime, and what this machine offers them."""
