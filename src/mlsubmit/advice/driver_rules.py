"""Rules on the driver, from `job.stats` and the job's options."""

from collections.abc import Iterator

from mlsubmit.advice.evidence import Evidence, Flags, Hit, duration, size
from mlsubmit.advice.rulebook import Rulebook
from mlsubmit.options.spec import GPU_OPTIONS

_PRODUCTS = ("ba+*", "tsmm")
_TRANSFERS = "spark_transfer_seconds"


def startup(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    # Time in the queue for a GPU cannot be told from the launch.
    if not job.script_seconds or job.options.get("warm") or job.options.get("gpu_wait"):
        return
    launch, context = max(job.seconds - job.script_seconds, 0), job.stat("spark_context_seconds")
    values = {"launch": duration(launch), "context": duration(context)}
    solutions: dict[str, Flags] = {"warm": ("--warm",)}
    if job.options.get("deploy_mode") == "cluster":
        solutions = {"client": ()}
    yield Hit("startup", launch + context, values, solutions)


def unused_executors(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    if job.local or job.stats.get("spark_instructions") != 0:
        return
    solutions: dict[str, Flags] = {"local": ("--master", "local[*]")}
    if job.options.get("deploy_mode") == "cluster":
        solutions = {"fewer": ("--num-executors", "1"), "here": ()}
        if job.options.get("num_executors") == 1:
            del solutions["fewer"]
    yield Hit("unused-executors", job.seconds, {"master": job.master}, solutions, unused=True)


def evictions(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    writes, reads = job.stat("cache_writes", "disk"), job.stat("cache_hits", "disk")
    if not writes:
        return
    seconds = buffer_pool_seconds(job)
    values = {"writes": f"{writes:,}", "reads": f"{reads:,}"}
    growth = book.thresholds("evictions")["growth"]
    yield Hit("evictions", seconds, values, job.more_driver_memory(growth))


def buffer_pool_seconds(job: Evidence) -> float:
    """The runtime's read time also covers input files and collects, which are taken out."""
    reads, inputs = job.stat("cache_hits", "disk"), job.stat("cache_hits", "hdfs")
    reading = max(job.stat("cache_seconds", "read") - _collect_seconds(job), 0)
    seconds = job.stat("cache_seconds", "release") + reading * reads / max(reads + inputs, 1)
    return min(seconds, job.script_seconds)


def garbage_collection(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    thresholds, seconds = book.thresholds("gc"), job.stat("gc_seconds")
    peak = job.stat("peak_heap_bytes")
    if peak and peak >= thresholds["min_fill"] * job.driver_heap:
        values = {"peak": size(peak)}
        yield Hit("gc", seconds, values, job.more_driver_memory(thresholds["growth"]))


def driver_transfers(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    thresholds = book.thresholds("driver-transfers")
    sent = job.stat("spark_transfers", "parallelize") + job.stat("spark_transfers", "broadcast")
    collected = job.stat("spark_transfers", "collect") + (job.app.file_collects if job.app else 0)
    if min(sent, collected) < max(thresholds["min_round_trips"], 1):
        return
    seconds = transfer_seconds(job)
    values = {"sent": f"{sent:,}", "collected": f"{collected:,}"}
    solutions = job.unforce_spark() or job.more_driver_memory(thresholds["growth"])
    yield Hit("driver-transfers", seconds, values, solutions)


def transfer_seconds(job: Evidence) -> float:
    sending = job.stat(_TRANSFERS, "parallelize") + job.stat(_TRANSFERS, "broadcast")
    return min(sending + _collect_seconds(job), job.script_seconds)


def _collect_seconds(job: Evidence) -> float:
    return job.stat(_TRANSFERS, "collect") + (job.app.file_collect_seconds if job.app else 0)


def java_blas(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    each = book.thresholds("java-blas")["min_seconds_each"]
    rows = [
        row
        for row in job.stats.get("heavy_hitters", ())
        if row["instruction"] in _PRODUCTS and row["seconds"] >= each * row["count"]
    ]
    if not rows or job.stats.get("blas") != "java":
        return
    # An instruction's time includes getting its inputs and storing its result.
    moving = job.stat("cache_seconds", "read") + job.stat("cache_seconds", "release")
    seconds = min(max(sum(row["seconds"] for row in rows) - moving, 0), job.script_seconds)
    values = {
        "count": f"{sum(row['count'] for row in rows):,}",
        "instructions": ", ".join(row["instruction"] for row in rows),
    }
    solutions: dict[str, Flags] = {"install": ()}
    if job.installed_blas:
        solutions = {"use": ("--blas", job.installed_blas)}
    yield Hit("java-blas", seconds, values, solutions)


def recompilation(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    count = sum(job.stats.get("recompiles", {}).values()) + job.stat("function_recompiles")
    if count >= max(book.thresholds("recompilation")["min_count"], 1):
        yield Hit("recompilation", recompile_seconds(job), {"count": f"{count:,}"}, {"sizes": ()})


def recompile_seconds(job: Evidence) -> float:
    seconds = job.stat("recompile_seconds") + job.stat("function_recompile_seconds")
    return min(seconds, job.script_seconds)


def unused_gpu(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    if any(map(job.options.get, GPU_OPTIONS)) and job.stats.get("gpu_instructions") == 0:
        yield Hit("unused-gpu", job.script_seconds, {}, {"drop": ("--no-gpu",)}, unused=True)


def gpu_transfers(job: Evidence, book: Rulebook) -> Iterator[Hit]:
    sent = job.stat("gpu_transfers", "to_device")
    if sent >= max(book.thresholds("gpu-transfers")["min_copies"], 1):
        copies = job.stats.get("gpu_transfer_seconds", {})
        seconds = copies.get("to_device", 0) + copies.get("from_device", 0)
        values = {"sent": f"{sent:,}", "fetched": f"{job.stat('gpu_transfers', 'from_device'):,}"}
        yield Hit("gpu-transfers", seconds, values, {"loop": ()})


RULES = (
    startup,
    unused_executors,
    evictions,
    garbage_collection,
    driver_transfers,
    java_blas,
    recompilation,
    unused_gpu,
    gpu_transfers,
)
