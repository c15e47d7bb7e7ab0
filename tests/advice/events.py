"""Writes event logs in Spark's format, for shapes and sizes that are too costly to provoke."""

import json
from pathlib import Path

from mlsubmit.advice.advise import advise

EPOCH = 1_700_000_000
MB = 2**20
SAMPLES = Path(__file__).with_name("samples")
WORKLOADS = Path(__file__).with_name("workloads")
THRESHOLDS = WORKLOADS / "low_thresholds.yaml"


def line(kind, **fields):
    named = {key.replace("_", " "): value for key, value in fields.items()}
    return json.dumps({"Event": f"SparkListener{kind}", **named}).encode() + b"\n"


def stamp(seconds):
    return round((EPOCH + seconds) * 1000)


def task(seconds, *, size=0, wait=0.0, spill=0, overhead=0.005, failure=None):
    return locals()


class Log:
    """An application with one executor a host, whose tasks each go to the first free core."""

    def __init__(self, hosts=("a", "b"), cores=2, name="app", properties=None):
        self.now, self._stages, self._tasks = 0.0, 0, 0
        self._slots = [host for _ in range(cores) for host in hosts]
        properties = {"spark.master": "yarn", **(properties or {})}
        self.lines = [
            line("EnvironmentUpdate", Spark_Properties=properties),
            line("ApplicationStart", App_Name=name, App_ID="app-1", Timestamp=stamp(0)),
        ]
        for host in hosts:
            self.add_executor(host, cores)

    def add_executor(self, host, cores=2):
        info = {"Host": host, "Total Cores": cores}
        self.lines.append(
            line("ExecutorAdded", Timestamp=stamp(self.now), Executor_ID=host, Executor_Info=info)
        )
        return self

    def remove_executor(self, host, reason):
        self.lines.append(
            line(
                "ExecutorRemoved",
                Timestamp=stamp(self.now),
                Executor_ID=host,
                Removed_Reason=reason,
            )
        )
        return self

    def idle(self, seconds):
        self.now += seconds
        return self

    def stage(self, tasks, *, slow=None, name="map at X.java:1", details=""):
        """`slow` maps a host to the factor by which its tasks take longer."""
        info = {"Stage ID": self._stages, "Stage Name": name, "Details": details}
        free, ends = [self.now] * len(self._slots), []
        for one in tasks:
            slot = free.index(min(free))
            host = self._slots[slot]
            run = one["seconds"] * (slow or {}).get(host, 1) + one["wait"]
            start, free[slot] = free[slot], free[slot] + run + one["overhead"]
            ends.append((free[slot], self._task_end(one, host, start, free[slot], run)))
        self.lines.append(line("StageSubmitted", Stage_Info=info))
        self.lines += [text for _, text in sorted(ends)]
        self.lines.append(line("StageCompleted", Stage_Info=info))
        self.now, self._stages = max(free), self._stages + 1
        return self

    def content(self):
        return b"".join([*self.lines, line("ApplicationEnd", Timestamp=stamp(self.now))])

    def save(self, folder):
        path = folder / "app-1"
        path.write_bytes(self.content())
        return path

    def advice(self, folder, **options):
        return advise(self.save(folder), **options)

    def _task_end(self, one, host, start, end, run):
        self._tasks += 1
        return line(
            "TaskEnd",
            Stage_ID=self._stages,
            Task_End_Reason=one["failure"] or {"Reason": "Success"},
            Task_Info={
                "Task ID": self._tasks - 1,
                "Host": host,
                "Executor ID": host,
                "Launch Time": stamp(start),
                "Finish Time": stamp(end),
            },
            Task_Metrics={
                "Executor Run Time": round(run * 1000),
                "Disk Bytes Spilled": one["spill"],
                "Shuffle Read Metrics": {
                    "Remote Bytes Read": one["size"],
                    "Fetch Wait Time": round(one["wait"] * 1000),
                },
            },
        )


def even(count=16, seconds=2.0, size=50 * MB, **more):
    return [task(seconds, size=size, **more)] * count


def rules_of(advice):
    return [finding.rule for finding in advice.findings]
