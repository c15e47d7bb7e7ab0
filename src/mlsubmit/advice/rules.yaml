# The rules of `mlsubmit advise`. A file given to --rules has this shape, and holds only the keys
# that it changes.
#
# A finding needs `min_seconds` at stake, and `min_share` of the job's time. A name in braces is
# replaced by a measured value.
version: 1

rules:
  startup:
    problem: Start-up dominates
    description: Each cold run starts a JVM, and a SparkContext if the script needs one.
    evidence: Of {total}, the launch took {launch} and the SparkContext {context}.
    thresholds: {min_seconds: 3, min_share: 0.4}
    solutions:
      warm: Keep the JVM between runs. The first run starts it, and later ones gain.
      client: Run the driver here in client mode, where --warm can keep it between runs.

  unused-executors:
    problem: Executors were requested and never used
    description: >-
      The runtime keeps an operation on the driver when its data fits there, and here all of it did.
    evidence: The job ran for {total} on {master} with 0 Spark instructions.
    thresholds: {min_seconds: 5, min_share: 0}
    solutions:
      local: The driver already runs on this machine, so leave the cluster out.
      fewer: Ask for as few executors as the cluster allows.
      here: If this machine has the memory, run the script on a local master.

  evictions:
    problem: The driver's heap is too small for its matrices
    description: The buffer pool gets 15% of the heap. What does not fit goes to local disk.
    evidence: "{writes} writes to disk and {reads} reads back took about {time}, with a heap of {heap}."
    thresholds: {min_seconds: 2, min_share: 0.15, growth: 4}
    solutions: &heap
      heap: Give the driver more memory.
      elsewhere: This machine has little memory left to give. Run the driver on a larger one.

  gc:
    problem: The driver's heap is so full that GC takes over
    description: The script stands still while the collector searches a nearly full heap.
    evidence: Garbage collection took {time} of {script}. The heap peaked at {peak} of {heap}.
    thresholds: {min_seconds: 2, min_share: 0.15, min_fill: 0.9, growth: 4}
    solutions: *heap

  driver-transfers:
    problem: Data bounces between the driver and the executors
    description: >-
      An operation runs on Spark if it needs over 70% of the driver's heap, or under -exec spark.
      Its inputs are sent out and its result is fetched back. A collect's time includes the work
      that it waits for.
    evidence: >-
      {sent} parallelize or broadcast calls and {collected} collects took {time}, with a heap
      of {heap}.
    thresholds: {min_seconds: 3, min_share: 0.25, min_round_trips: 5, growth: 4}
    solutions:
      <<: *heap
      hybrid: Let the runtime keep small operations on the driver.

  java-blas:
    problem: Matrix products dominate, without a native BLAS
    description: >-
      A native library multiplies large dense matrices faster. Sparse and matrix-vector products
      do not gain.
    evidence: "{count} products ({instructions}) took {time} of {script}."
    thresholds: {min_seconds: 2, min_share: 0.4, min_seconds_each: 0.05}
    solutions:
      use: Use the library that is installed here.
      install: Install OpenBLAS where the driver runs. `mlsubmit doctor` says how.

  recompilation:
    problem: Unknown sizes force repeated compilation
    description: A block whose matrix sizes are not known beforehand is compiled on every pass.
    evidence: "{count} recompilations took {time} of {script}."
    thresholds: {min_seconds: 2, min_share: 0.15, min_count: 100}
    solutions:
      sizes: >-
        Keep sizes fixed inside loops: fill a preallocated matrix in place of rbind or cbind, and
        mask rows in place of slices of varying length. `-explain hops` shows unknown sizes as -1.

  unused-gpu:
    problem: A GPU was requested and no instruction ran on it
    description: An operation moves to the GPU only if it is supported there and its data fits.
    evidence: The script ran for {script} with 0 GPU instructions.
    thresholds: {min_seconds: 5, min_share: 0}
    solutions:
      drop: Run without the GPU options, which frees the device and saves its start-up.

  gpu-transfers:
    problem: Copies to and from the GPU eat up its gain
    description: An operation that runs on the CPU between two GPU operations forces a copy.
    evidence: "{sent} copies to the device and {fetched} from it took {time} of {script}."
    thresholds: {min_seconds: 1, min_share: 0.15, min_copies: 10}
    solutions:
      loop: Move left indexing and other CPU-only operations out of the loop, or try --no-gpu.

  data-skew:
    problem: A few tasks get most of the data
    description: A stage ends with its largest task, while the other cores wait.
    evidence: >-
      In stage {stage} ({name}), task {task} read {size} and worked for {longest}. The median task
      read {median_size} and worked for {median}. Stages affected: {stages}.
    thresholds:
      {min_seconds: 5, min_share: 0.1, min_tasks: 4, min_time_ratio: 3, min_size_ratio: 3,
       min_megabytes: 1}
    solutions:
      spread: >-
        Spread the data evenly: write the input in files of equal size, shuffle a sparse matrix's
        rows, or split the most frequent key. More executors will not help.

  slow-host:
    problem: One host is slower than the others
    description: Its tasks take longer for the same amount of data, so the data is not the cause.
    evidence: >-
      In stage {stage} ({name}), the {tasks} tasks on {host} were {slowdown} times slower than
      those elsewhere. Stages affected: {stages}.
    thresholds: {min_seconds: 5, min_share: 0.1, min_tasks: 2, min_slowdown: 2.5}
    solutions:
      speculate: Let Spark run a second copy of a slow task on another host.
      inspect: Check that host for other load, swapping and a failing disk.

  slow-shuffle:
    problem: Shuffle data arrives slowly
    description: >-
      Tasks sat waiting for blocks that were already written. The cause is the network or the
      serving executor, and not a straggler.
    evidence: >-
      In stage {stage} ({name}), task {task} waited {wait} for {size}, which is {bandwidth}.
      Stages affected: {stages}.
    thresholds: {min_seconds: 5, min_share: 0.1, min_wait_share: 0.3, max_megabytes_per_second: 20}
    solutions:
      inspect: Check the network, and the disks and GC pauses of the other executors.
      larger: Use fewer and larger executors (--executor-cores), so that more blocks are local.

  straggler:
    problem: A stage waits for one long task
    description: Neither its input's size, nor its host, nor the shuffle explains the delay.
    evidence: >-
      In stage {stage} ({name}), task {task} worked for {longest}, and the median task for {median}.
      Stages affected: {stages}.
    thresholds: {min_seconds: 5, min_share: 0.1, min_tasks: 4, min_time_ratio: 3}
    solutions:
      balance: Split the longest piece of work. In a parfor, give iterations a similar cost.

  spill:
    problem: Tasks spill to disk
    description: >-
      A task's data does not fit in its share of the memory. Spark does not time spills, so the
      time at stake is estimated from their size.
    evidence: Tasks spilled {size}, with a heap of {heap}.
    thresholds:
      {min_seconds: 2, min_share: 0.05, min_megabytes: 100, disk_megabytes_per_second: 100,
       growth: 2}
    solutions:
      <<: *heap
      executor: Give each executor more memory.
      split: Split the data into more partitions, unless it is skewed.

  tiny-tasks:
    problem: Many tasks are too small to be worth scheduling
    description: Sending a task and collecting its result costs milliseconds, whatever it does.
    evidence: "{tasks} tasks took {mean} on average, of which {overhead} was overhead."
    thresholds: {min_seconds: 2, min_share: 0.1, min_tasks: 500, max_seconds_each: 0.1}
    solutions:
      hybrid: Let the runtime keep small operations on the driver.
      partitions: Use fewer partitions.
      merge: >-
        Merge small input files. In a remote parfor, leave `taskpartitioner` and `tasksize` to the
        optimizer.

  few-tasks:
    problem: Cores are idle because stages have too few tasks
    description: A task uses one core, so a stage cannot use more cores than it has partitions.
    evidence: >-
      Stage {stage} ({name}) ran for {time} on {tasks} of {cores} cores. Stages affected: {stages}.
    thresholds: {min_seconds: 10, min_share: 0.2, max_used_share: 0.5, min_stage_seconds: 2}
    solutions:
      split: >-
        Split the input into more partitions: use more files, avoid gzip, which cannot be split,
        and give a parfor at least as many iterations as there are cores.

  idle-cores:
    problem: Executors are idle while the driver works
    description: They are held for the whole job, and have nothing to do between stages.
    evidence: They had no stage to run for {time} of {total}. Tasks used {used} of {cores} cores.
    thresholds: {min_seconds: 30, min_share: 0.5}
    solutions:
      fewer: No stage has tasks for more executors than this.
      dynamic: Let Spark return idle executors, with spark.dynamicAllocation.enabled=true.
      driver: Find the driver's work among the heavy hitters that have no sp_ prefix.

  failed-tasks:
    problem: Tasks failed, and their work was lost
    description: Spark retries a failed task from its start, so the job can succeed and still be slow.
    evidence: "Failed attempts: {count}, which had run for {time}. Causes: {reasons}."
    thresholds: {min_seconds: 2, min_share: 0.02, growth: 2}
    solutions:
      <<: *heap
      executor: Give each executor more memory.
      logs: Look up the first failure in the log of the executor that ran it.

  lost-executors:
    problem: Executors were lost
    description: Their cores are missing until they are replaced, and what they held is redone.
    evidence: "Lost: {count}, on {hosts}. The first reason: {reason}"
    thresholds: {min_seconds: 1, min_share: 0, growth: 2}
    solutions:
      executor: Give each executor more memory.
      overhead: The container outgrew its limit. Leave more room beside the heap.
      logs: Look in the cluster manager's log for preemption or a failed node.

report:
  title: Advice for {job}
  stage: "{job}, stage {stage}"
  findings: Findings
  healthy: No finding. Nothing that was measured is above its threshold.
  at_stake: about {time} at stake
  unused: unused for {time}
  not_checked: Not checked
  no_statistics: >-
    The runtime's statistics are missing, so the buffer pool, transfers, BLAS and recompilation
    were not checked. Run the job again with --advise.
  lost_statistics: The run ended before the runtime gave its statistics.
  failed_job: "The job did not run to its end ({state}): {cause}"
  log_only: >-
    An event log says nothing of the driver's start-up, heap, BLAS or GPU. For a job that mlsubmit
    ran, give its id.
  no_event_log: >-
    There is no event log, so tasks and executors were not checked. Run the job again with --advise.
  event_log_off: >-
    Spark's configuration gave no event log, so tasks and executors were not checked. Add --conf
    spark.eventLog.enabled=true spark.eventLog.dir=FOLDER, with a folder that the driver can reach.
  warm_event_log: >-
    A warm JVM keeps no event log, so tasks and executors were not checked. Run the job again with
    --advise --no-warm.
  empty_event_log: No event log has been found for this job, so tasks and executors were not checked.
  unreadable_event_log: "Tasks and executors were not checked: {reason}"
  unfinished_job: The job has not ended, and its statistics come at its end.
  unfinished_log: The event log has no end. The application is still running, or it was cut short.
  compacted_log: The event log was compacted, so its finished jobs are missing, and idle time was not checked.
  damaged_lines: "Lines of the event log that could not be read: {count}."
  rerun: "To apply the changes:"
  flags: "To apply the changes, add to the application's command line:"
  elapsed: Elapsed
  spark_instructions: Spark instructions
  peak_heap: Peak heap
  tasks: Tasks
  cores: Cores
  where: Where the time went
  whole_job: The job
  launch: Launch and exit
  compilation: Compilation
  execution: Execution
  script: Script
  part: "included: {part}"
  context: SparkContext
  gc: garbage collection
  transfers: Spark transfers
  buffer_pool: buffer pool
  recompilation: recompilation
  in_stages: Stages running
  between_stages: No stage running
  task_time: Task time, added over all cores
  computing: Computing and reading
  task_gc: Garbage collection
  shuffle_wait: Shuffle wait
  shuffle_write: Shuffle write
  overhead: Scheduling
  failed: Failed or killed
  slowest_lines: Slowest lines
  time_by_line: Time by line
  time_by_line_note: A builtin's time stands at its call, and a parfor's adds up its threads.
  lazy_spark: Spark computes late, so its work counts for the line that first needs the result.
  column_line: Line
  column_count: Runs
  heavy_hitters: Heavy hitters
  heavy_hitters_note: A function's time includes what it calls, and a parfor's adds up its threads.
  instructions: Time by instruction
  calls: "{time}, {count}×"
  timeline: Task timeline
  timeline_chart: Tasks by executor and core
  timeline_note: Shown are {shown} of the {count} tasks, the longest first.
  seconds: seconds since the SparkContext started
  succeeded: Succeeded
  named: Named in a finding
  column_stage: Stage
  column_task: Task
  column_host: Host
  column_size: Size
  column_time: Time
  column_wait: Shuffle wait
  column_bandwidth: Bandwidth
