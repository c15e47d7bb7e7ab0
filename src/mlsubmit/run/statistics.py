"""Turns the runtime's "SystemDS Statistics" block into the keys of docs/reference/statistics.md.

Every job runs this, so it stays cheap to import, and a line that it does not know is kept as text.
"""

import re
from typing import Any

from mlsubmit.host import schema

_TITLES = ("SystemDS Statistics:", "SystemML Statistics:")
# Bounded, so that no text can overflow a float or exceed the digit limit of int().
_NUMBER = r"\d{1,19}(?:\.\d{1,19})?"
_HITTER = r" +\d+  +(\S+) +(\d[\d,]{0,19}\.\d{3}) +(\d{1,19})(?: .*)?"

_SINGLE = {
    "Total elapsed time": "total_seconds",
    "Total compilation time": "compile_seconds",
    "Total execution time": "execution_seconds",
    "Number of compiled Spark inst": "compiled_spark_instructions",
    "Number of executed Spark inst": "spark_instructions",
    "Number of executed GPU inst": "gpu_instructions",
    "HOP DAGs recompile time": "recompile_seconds",
    "Functions recompiled": "function_recompiles",
    "Functions recompile time": "function_recompile_seconds",
    "Spark ctx create time (lazy)": "spark_context_seconds",
    "Spark ctx create time (eager)": "spark_context_seconds",
    "ParFor loops optimized": "parfor_loops",
    "Total JIT compile time": "jit_seconds",
    "Total JVM GC count": "gc_count",
    "Total JVM GC time": "gc_seconds",
}

# A line of several numbers: its key, and a name for each number. `_` is a subtotal, left out.
_TRANSFERS = "parallelize broadcast collect"
_GPU_TRANSFERS = "to_device _ _ from_device _ _ evict _ _"
_GPU_COLUMNS = "(toDev(d2f/s2d) / fromDev(f2d/s2h) / evict(d2s/size))"
_SEVERAL = {
    "Cache hits (Mem/Li/WB/FS/HDFS)": ("cache_hits", "memory lineage buffer disk hdfs"),
    "Cache hits (Mem, WB, FS, HDFS)": ("cache_hits", "memory buffer disk hdfs"),
    "Cache writes (Li/WB/FS/HDFS)": ("cache_writes", "lineage buffer disk hdfs"),
    "Cache writes (WB, FS, HDFS)": ("cache_writes", "buffer disk hdfs"),
    "Cache times (ACQr/m, RLS, EXP)": ("cache_seconds", "read modify release export"),
    "HOP DAGs recompiled (PRED, SB)": ("recompiles", "predicates blocks"),
    "Spark trans counts (par,bc,col)": ("spark_transfers", _TRANSFERS),
    "Spark trans times (par,bc,col)": ("spark_transfer_seconds", _TRANSFERS),
    "CUDA/CuLibraries init time": ("gpu_start_seconds", "cuda libraries"),
    f"GPU mem tx time {_GPU_COLUMNS}": ("gpu_transfer_seconds", _GPU_TRANSFERS),
    f"GPU mem tx count {_GPU_COLUMNS}": ("gpu_transfers", _GPU_TRANSFERS),
}

SHAPE = schema.Entries(
    schema.number,
    {
        **{key: schema.Entries(schema.number) for key, _ in _SEVERAL.values()},
        "heavy_hitters": [{"instruction": str, "seconds": schema.number, "count": schema.number}],
        "lines": [{"file": str, "line": int, "seconds": schema.number, "count": int}],
        "blas": str,
        "spark_app_id": str,
        "other": dict,
    },
)


def parse(text: str) -> dict[str, Any]:
    """The last statistics block in `text` as JSON-able values; `{}` if there is none.

    A key is absent when the runtime did not print its line. Never raises.
    """
    lines = text.splitlines()
    titles = [index for index, line in enumerate(lines) if line.rstrip().endswith(_TITLES)]
    if not titles:
        return {}
    block = lines[titles[-1] + 1 :]
    stats: dict[str, Any] = {}
    for index, line in enumerate(block):
        label, colon, value = line.partition(":")
        label = " ".join(label.split())
        if label == "Heavy hitter instructions":
            stats["heavy_hitters"] = _heavy_hitters(block[index + 2 :])
            break
        if colon and value.strip() and not _store(stats, label, value):
            stats.setdefault("other", {})[label] = value.strip()
    return stats


def _store(stats: dict[str, Any], label: str, value: str) -> bool:
    found = re.findall(_NUMBER, value.replace(",", "."))  # a comma here is a locale's decimal mark
    numbers = [float(number) if "." in number else int(number) for number in found]
    if label in _SINGLE and len(numbers) == 1:
        stats[_SINGLE[label]] = numbers[0]
        return True
    key, names = _SEVERAL.get(label, ("", ""))
    if key and len(numbers) == len(names.split()):
        stats[key] = {n: v for n, v in zip(names.split(), numbers, strict=True) if n != "_"}
        return True
    return False


def _heavy_hitters(lines: list[str]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for line in lines:
        if row := re.fullmatch(_HITTER, line):
            seconds = float(row[2].replace(",", ""))
            rows.append({"instruction": row[1], "seconds": seconds, "count": int(row[3])})
        elif rows and line.startswith("   ") and len(line.split()) == 1:
            rows[-1]["instruction"] += line.strip()  # a long name wraps
        else:
            break
    return rows
