"""The Java side of a job, shipped as source. docs/architecture.md describes its protocol."""
