"""Run Apache SystemDS scripts on Spark and report what really happened."""

__version__ = "0.1.0"
