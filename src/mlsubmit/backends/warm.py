"""The back end that runs a request in a JVM that is, or will stay, running."""

import contextlib
import os
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mlsubmit.backends import command, devices
from mlsubmit.backends.base import Handle, InferSchemas, Run, RunContext
from mlsubmit.backends.events import AppState, Event, Exited, Output, Started
from mlsubmit.backends.local import Local
from mlsubmit.backends.pool import PATIENCE_SECONDS, Pool, Slot, WarmJvm
from mlsubmit.backends.process import JvmRun
from mlsubmit.host import descriptors, folders, processes
from mlsubmit.host.files import cache_key, fingerprint, open_private
from mlsubmit.jvm import archive
from mlsubmit.planning.launch import Bindings, Launch
from mlsubmit.planning.plan import LaunchPlan, split_alias

if TYPE_CHECKING:
    from mlsubmit.backends.cluster import Cluster

# Variables that the JVM, Spark, Hadoop or a native library reads. DML itself can read none.
_STICKY_VARIABLES = (
    *("JAVA_", "JDK_", "_JAVA", "SPARK_", "HADOOP_", "YARN_", "KRB5", "LD_", "TZ", "TMPDIR"),
    *("OMP_", "OPENBLAS_", "MKL_", "CUDA_", "AWS_", "AZURE_", "GOOGLE_"),
)
_SPARK_OUT_OF_MEMORY, _KILLED = 52, -9


class Warm:
    name = "warm"

    def __init__(self, inner: "Local | Cluster", pool: Pool | None) -> None:
        """`inner` is the back end of the master. Without a `pool` the shared one serves."""
        self._inner = inner
        self._pool = pool
        self.cluster = None if isinstance(inner, Local) else inner

    def launch(self, plan: LaunchPlan, bindings: Bindings) -> Launch:
        folder = bindings.warm_folder or self.jvm_folder("<warm-jvm>")
        return self._inner.launch(plan, bindings._replace(warm_folder=folder))

    def jvm_folder(self, name: str) -> str:
        owner = self._pool and self._pool.owner
        return f"{owner.folder if owner else folders.temp_folder()}/mlsubmit-warm-{name}"

    def key(self, plan: LaunchPlan, bindings: Bindings) -> str:
        """A digest of all that sticks to a JVM. Jobs share a JVM only if theirs are equal."""
        launch = self.launch(plan, bindings._replace(tag=""))
        files = (*launch.jars, *launch.files, *launch.archives)
        paths = [split_alias(entry)[0] for entry in files]
        for key in ("spark.driver.extraClassPath", "spark.kerberos.keytab"):
            paths += launch.properties.get(key, "").split(os.pathsep)
        spark, _, java = plan.installation
        return cache_key(
            (plan.installation.versions(), spark.home, java.home, plan.jvm_state, plan.submit_args),
            (launch.app_jar, launch.app_args, launch.is_direct, launch.blas, files),
            (launch.conf, plan.site, launch.env, launch.request.properties),
            # The buffer pool is sized once in a JVM's life.
            bindings.sizing and bindings.sizing.buffer_pool_percent,
            [fingerprint(plan.cwd / path) for path in paths if path],
            # The inode tells a folder from a new one of the same name.
            (plan.cwd, plan.cwd.stat().st_ino, _umask()),
            sorted(item for item in os.environ.items() if item[0].startswith(_STICKY_VARIABLES)),
        )

    def largest_heaps(self, plan: LaunchPlan, context: RunContext) -> Mapping[str, int]:
        return self._inner.largest_heaps(plan, context)

    def start(
        self, plan: LaunchPlan, bindings: Bindings, context: RunContext, infer_schemas: InferSchemas
    ) -> Run:
        return WarmRun(self, plan, bindings, context, infer_schemas, self._pool or Pool.shared())

    def attach(self, handle: Handle, context: RunContext) -> Run:
        return self._inner.attach(handle, context)


class WarmRun(JvmRun):
    def __init__(
        self,
        backend: Warm,
        plan: LaunchPlan,
        bindings: Bindings,
        context: RunContext,
        infer_schemas: InferSchemas,
        pool: Pool,
    ) -> None:
        super().__init__(context, None)
        self._backend, self._plan, self._bindings, self._infer_schemas = (
            backend,
            plan,
            bindings,
            infer_schemas,
        )
        self._key = backend.key(plan, bindings)
        self._pool = pool
        self._slot: Slot | None = None
        # With every slot busy, a JVM for this job alone is quicker than waiting.
        self._is_one_off = False
        self._occupies_slot = False
        self._started: processes.Process | None = None
        # The request that the JVM has, and its inbox, which a new JVM reads only later.
        self._sent: tuple[Launch, int] | None = None
        self._log_position = 0
        self._log_tail = b""

    @property
    def handle(self) -> None:
        """The JVM ends with a launcher that is using it, and its application with the JVM."""

    def start_early(self) -> None:
        """A JVM that is waiting for such a job compiles it meanwhile. A Session's has a queue."""
        self._slot = None if self._pool.owner else self._pool.claim(self._key)
        if self._slot and self._slot.serves(self._key):
            self._send(self._slot, is_held=True)

    def events(self) -> Generator[Event, None, None]:
        slot, frames = self._claim(), self._channel.frames
        if slot.serves(self._key):
            # Asking the manager would start a JVM, which is what a warm run is there to save.
            info = slot.info()
            self._occupies_slot = self._needs_kill = True
            yield Started(info.gpus)
            if info.app_id:
                yield AppState("RUNNING", info.app_id, info.tracking_url)
            yield from self._serve(slot)
        # It may have left, idle or broken, just as the request came.
        if not frames.has_started:
            self._forget_request()
            slot.stop()
            launch = yield from self._start_jvm(slot)
            yield from self._serve(slot)
            if launch.is_direct:
                archive.look_after(launch.installation, has_run=frames.has_started)
        if frames.outcome is None:
            yield Exited(self._exit_status(), is_over=False)
            return
        info = slot.info()
        if self._client:
            state = self._client.poll()
            info = info._replace(app_id=state.app_id, tracking_url=state.url)
            yield state
        # `warm stop` may have cleared the slot by now.
        if info.pid:
            slot.note(info._replace(last_used=time.time(), jobs=info.jobs + 1))
        yield Exited(0, is_over=not self._is_one_off)

    def kill(self) -> bool:
        slot = self._slot
        if slot and self._sent and not self._occupies_slot:
            self._call_off(slot)
        if slot is None or not self._occupies_slot:
            return True
        handle = slot.info().handle
        if not slot.stop(meanwhile=lambda: self._channel.receive(0)):
            return False
        self._channel.drain()
        self._read_log(slot)
        if self._pool.owner:
            self._pool.owner.guard(0)
        if handle and self._backend.cluster and not self._client:
            self._client = self._backend.cluster.client(handle, self._context)
        return super().kill()

    def release(self) -> None:
        """A JVM that stays needs its files, and its driver has removed this job's."""
        if self._slot and not self._slot.is_alive():
            super().release()

    def close(self) -> None:
        self._context.workspace.guard(0)
        self._forget_request()
        super().close()
        if self._slot:
            self._slot.release()

    def _claim(self) -> Slot:
        self._slot = self._slot or self._pool.claim(self._key)
        if self._slot is None:
            self._is_one_off = True
            self._slot = Slot(self._context.workspace.folder / "slot")
            self._slot.claim()
        return self._slot

    def _start_jvm(self, slot: Slot) -> Generator[Event, None, Launch]:
        plan, cluster = self._plan, self._backend.cluster
        folder = self._backend.jvm_folder(os.urandom(6).hex())
        bindings = self._bindings._replace(warm_folder=folder)
        if cluster:
            self._client = cluster.client(cluster.handle(plan, bindings.tag), self._context)
        with devices.lease(plan, bindings, self._context) as lease:
            yield Started(lease.uuids)
            launch = self._backend.launch(plan, lease.bindings)
            info = WarmJvm(
                temp=folder,
                cwd=str(plan.cwd),
                master=plan.spec.master,
                driver_memory=launch.conf.get("spark.driver.memory"),
                handle=self._client.handle if self._client else None,
            )
            self._occupies_slot = True
            slot.note(info)
            Path(folder).mkdir(mode=0o700)
            os.mkfifo(Path(folder, "inbox"), 0o600)
            self._prepare(launch)
            self._needs_kill = True
            with slot.life() as alive, open(slot.log, "ab", opener=open_private) as log:
                log.truncate(0)
                self._started = command.spawn(launch, log, [*lease.fds, alive])
        pid = self._started.pid
        self._context.workspace.guard(pid)
        processes.forget(self._started)
        slot.note(info._replace(key=self._key, pid=pid, gpus=lease.uuids))
        if self._pool.owner:
            self._pool.owner.guard(pid)
        return launch

    def _send(self, slot: Slot, *, is_held: bool = False) -> None:
        info = slot.info()
        if not (info.temp and info.pid):
            return
        self._context.workspace.guard(info.pid)
        launch = self._backend.launch(self._plan, self._bindings._replace(warm_folder=info.temp))
        launch.request = launch.request._replace(is_held=is_held)
        self._channel.send(self._request(launch))
        with contextlib.suppress(FileNotFoundError):
            self._sent = launch, descriptors.open_owned(Path(info.temp, "inbox"), os.O_RDWR)
            os.write(self._sent[1], bytes(self._context.workspace.folder) + b"\n")

    def _forget_request(self) -> None:
        if self._sent:
            descriptors.close(self._sent[1])
            self._sent = None

    def _call_off(self, slot: Slot) -> None:
        """Frees a JVM that was held for inputs that never came. If it does not answer, it ends."""
        channel, deadline = self._channel, time.monotonic() + PATIENCE_SECONDS
        channel.tell({"refusal": [2, "the job was called off", None]}, lambda: None)
        while channel.frames.outcome is None and slot.is_alive() and time.monotonic() < deadline:
            channel.receive()
        self._occupies_slot = channel.frames.outcome is None
        with contextlib.suppress(OSError):
            os.truncate(slot.log, 0)

    def _serve(self, slot: Slot) -> Iterator[Event]:
        """Sends the job to the JVM, and yields events until its outcome or the JVM's death."""
        channel = self._channel
        if not self._sent:
            self._send(slot)
        if not self._sent:
            return
        if self._sent[0].request.awaits_launcher:
            self._let_go(self._sent[0], self._infer_schemas, slot.is_alive)
        while channel.frames.outcome is None and (channel.receive() or slot.is_alive()):
            self._read_log(slot)
            yield from self._tick()
        channel.drain()
        self._read_log(slot)
        with contextlib.suppress(OSError):
            os.truncate(slot.log, 0)
        self._log_position = 0
        yield from channel.take()

    def _read_log(self, slot: Slot) -> None:
        with contextlib.suppress(FileNotFoundError), slot.log.open("rb", buffering=0) as log:
            log.seek(self._log_position)
            while chunk := log.read(descriptors.CHUNK_BYTES):
                self._log_position += len(chunk)
                self._log_tail = self._log_tail[-descriptors.CHUNK_BYTES :] + chunk
                self._channel.pending.append(Output("log", chunk))

    def _exit_status(self) -> int:
        """The JVM's exit code. Only its parent learns it, so others guess it from the log."""
        code = processes.exit_code(self._started, PATIENCE_SECONDS) if self._started else None
        if code is not None:
            return code
        return _SPARK_OUT_OF_MEMORY if b"OutOfMemoryError" in self._log_tail else _KILLED


def _umask() -> str:
    """This process's umask, read without setting it, which would race with other threads."""
    try:
        return Path("/proc/self/status").read_text().partition("Umask:")[2].partition("\n")[0]
    except OSError:
        return ""
