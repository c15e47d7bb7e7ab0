"""A real Spark application with every fault that the event-log rules know, or its healthy twin.

    spark-submit spark_cases.py sick|healthy FOLDER

It starts its own standalone cluster, with a worker on each of two loopback addresses, leaves its
event log in FOLDER/events, and writes the stage of each case to FOLDER/stages.json. Tasks sleep in
place of computing, so that a busy machine does not change their proportions.
"""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from pyspark import SparkConf, SparkContext, TaskContext
from pyspark.sql import SparkSession

SICK, FOLDER = sys.argv[1] == "sick", Path(sys.argv[2])
HOSTS = ("127.0.0.2", "127.0.0.3")
FAULT_SECONDS = 4
SETTINGS = {
    "spark.eventLog.enabled": "true",
    "spark.eventLog.dir": (FOLDER / "events").as_uri(),
    # The twins also cover two of the log's forms.
    "spark.eventLog.compress": str(SICK),
    "spark.eventLog.rolling.enabled": str(SICK),
    "spark.executor.memory": "512m",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.memory.fraction": "0.05",
    "spark.buffer.pageSize": "1m",
    "spark.locality.wait": "0",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def start_cluster():
    """As local-cluster does, inside this JVM, but with a host for each worker."""
    SparkContext._ensure_initialized()
    jvm, gateway = SparkContext._jvm, SparkContext._gateway
    deploy, none = jvm.org.apache.spark.deploy, jvm.scala.Option.empty()
    conf = jvm.org.apache.spark.SparkConf(False).set("spark.master.rest.enabled", "false")
    master = deploy.master.Master.startRpcEnvAndEndpoint("127.0.0.1", 0, 0, conf)
    urls = gateway.new_array(jvm.String, 1)
    urls[0] = master._1().address().toSparkURL()
    for host in HOSTS:
        work = str(FOLDER / host)
        deploy.worker.Worker.startRpcEnvAndEndpoint(
            host, 0, 0, 1, 512, urls, work, none, conf, none
        )
    return urls[0]


def executor():
    """The host and pid of the JVM behind this task's Python daemon."""
    pid = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return words[words.index("--hostname") + 1], pid


def meet_executors(spark):
    found = {}
    while len(found) < len(HOSTS):
        both = spark.parallelize(range(2), 2)
        found.update(both.map(lambda _: time.sleep(0.3) or executor()).collect())
    return found


def sleepers(spark, tasks, seconds):
    spark.parallelize(range(tasks), tasks).foreach(lambda index: time.sleep(seconds(index)))


def shuffled(spark, keys, partitions):
    """100 kB a key. The map stage has run when this returns."""
    pairs = spark.parallelize(keys, 2).map(lambda key: (key, os.urandom(100_000)))
    result = pairs.partitionBy(partitions, lambda key: key)
    result.foreachPartition(lambda rows: sum(1 for _ in rows))
    return result


def data_skew(spark, pids):
    keys = [0, 1, 2, 3, 4] + [5] * 43 if SICK else list(range(6)) * 8
    shuffled(spark, keys, 6).foreach(lambda _: time.sleep(FAULT_SECONDS / 40))


def slow_host(spark, pids):
    sleepers(spark, 20, lambda _: 3 if SICK and executor()[0] == HOSTS[1] else 0.2)


def straggler(spark, pids):
    sleepers(spark, 6, lambda index: FAULT_SECONDS if SICK and index == 5 else 0.1)


def slow_shuffle(spark, pids):
    data = shuffled(spark, [0, 1] * 10, 2)
    if SICK:  # the executor that holds half of the blocks stalls
        os.kill(pids[HOSTS[1]], signal.SIGSTOP)
        threading.Timer(FAULT_SECONDS + 1, os.kill, (pids[HOSTS[1]], signal.SIGCONT)).start()
    data.foreach(lambda _: None)


def few_tasks(spark, pids):
    tasks = 1 if SICK else 2
    sleepers(spark, tasks, lambda _: FAULT_SECONDS / tasks)


def tiny_tasks(spark, pids):
    rows = SparkSession(spark).range(0, 1000, 1, 400 if SICK else 4)
    rows._jdf.queryExecution().toRdd().count()


def spill(spark, pids):
    rows = SparkSession(spark).range(0, 1_200_000, 1, 2 if SICK else 16)
    rows = rows.selectExpr("xxhash64(id) AS key").sortWithinPartitions("key")
    rows._jdf.queryExecution().toRdd().count()


def failed_tasks(spark, pids):
    def fail_once(index):
        if SICK and index == 0 and TaskContext.get().attemptNumber() == 0:
            time.sleep(3)
            raise RuntimeError("password=hunter2")

    spark.parallelize(range(2), 2).foreach(fail_once)


def write_codec_samples():
    """A log of three tasks in each codec that only a JVM reads, in FOLDER/CODEC."""
    for codec in ("lz4", "snappy", "lzf"):
        (FOLDER / codec).mkdir()
        conf = SparkConf().setAll(SETTINGS.items()).setMaster("local[1]").setAppName(codec)
        conf.set("spark.eventLog.dir", (FOLDER / codec).as_uri())
        conf.set("spark.eventLog.compress", "true").set("spark.eventLog.compression.codec", codec)
        with SparkContext(conf=conf) as spark:
            spark.parallelize(range(3), 3)._jrdd.count()


def main():
    (FOLDER / "events").mkdir(parents=True)
    conf = SparkConf().setAll(SETTINGS.items()).setAppName("<b>cases</b> & twins")
    spark = SparkContext(conf=conf.setMaster(start_cluster()))
    pids, stages = meet_executors(spark), {}
    cases = (data_skew, slow_host, straggler, slow_shuffle, few_tasks, spill, tiny_tasks)
    for case in (*cases, failed_tasks):
        rule = case.__name__.replace("_", "-")
        spark.setJobGroup(rule, rule)
        case(spark, pids)
        tracker = spark.statusTracker()
        stages[rule] = max(tracker.getJobInfo(max(tracker.getJobIdsForGroup(rule))).stageIds)
    if SICK:
        time.sleep(21)  # the driver works alone, for longer than a slow machine makes it wait
        os.kill(pids[HOSTS[0]], signal.SIGKILL)
        sleepers(spark, 2, lambda _: 1)
    spark.stop()
    if not SICK:
        write_codec_samples()
    (FOLDER / "stages.json").write_text(json.dumps(stages))


if __name__ == "__main__":
    main()
