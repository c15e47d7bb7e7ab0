"""python -m benchmarks TOPIC [options]; each topic has its own --help."""

import sys
from importlib import import_module

TOPICS = (
    "speed",
    "against",
    "workbench",
    "fitting",
    "records",
    "soak",
    "kills",
    "data",
    "clusters",
    "remote",
    "models",
    "tuning",
    "advice",
    "sizing",
)

topic, *words = sys.argv[1:] or ["speed"]
if topic not in TOPICS:
    sys.exit(f"usage: python -m benchmarks {{{','.join(TOPICS)}}} [options]")
sys.exit(import_module(f"benchmarks.{topic}").main(words))
