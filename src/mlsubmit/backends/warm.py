"""The back end that runs a request in a JVM that is, or will stay, running."""

import contextlib
import os
import time
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path

from mlsubmit.backends import command, devices
from mlsubmit.backends.base import Handle, Owner, Run
from mlsubmit.backends.events import AppState, Event, Exited, Output, Started
from mlsubmit.backends.pool import PATIENCE_SECONDS, Pool, Slot, WarmJvm
from mlsubmit.backends.process import JvmRun, Process
from mlsubmit.host import descriptors, folders, processes
from mlsubmit.host.files import cache_key, fingerprint, open_private
from mlsubmit.jvm import archive
from mlsubmit.jvm.build import WARM_DRIVER
from mlsubmit.planning.plan import TAG, WARM_JVM, LaunchPlan, placeholder, split_alias

# Variables that the JVM, Spark, Hadoop or a native library reads. DML itself can read none.
_STICKY_VARIABLES = (
    *("JAVA_", "JDK_", "_JAVA", "SPARK_", "HADOOP_", "YARN_", "KRB5", "LD_", "TZ", "TMPDIR"),
    *("OMP_", "OPENBLAS_", "MKL_", "CUDA_", "AWS_", "AZURE_", "GOOGLE_"),
)
_FOLDER_PREFIX = "mlsubmit-warm-"
_SPARK_OUT_OF_MEMORY, _KILLED = 52, -9


class Warm:
    name = "warm"

    def __init__(self, inner: Process, pool: Pool | None) -> None:
        """`inner` is the back end of the master. Without a `pool` the shared one serves."""
        self._inner = inner
        self._pool = pool

    def adapt(self, plan: LaunchPlan) -> LaunchPlan:
        """The JVM outlives the job, so its command holds nothing that is this job's alone."""
        owner = self._pool and self._pool.owner
        parent = owner.folder if owner else folders.temp_folder()
        folder = f"{parent}/{_FOLDER_PREFIX}{placeholder(WARM_JVM)}"
        plan = plan.with_conf({"spark.app.name": "mlsubmit (warm)"}).with_jvm(
            folder=folder,
            main_class=WARM_DRIVER,
            app_args=(folder, f"{plan.spec.warm_idle:g}"),
            log_level="WARN",
        )
        return self._inner.adapt(plan).with_request(quick_exit=False)

    def largest_heaps(self, plan: LaunchPlan, owner: Owner) -> Mapping[str, int]:
        return self._inner.largest_heaps(plan, owner)

    def start(self, plan: LaunchPlan, owner: Owner) -> Run:
        return WarmRun(plan, owner, self._inner, self._pool or Pool.shared())

    def attach(self, handle: Handle, owner: Owner) -> Run:
        return self._inner.attach(handle, owner)


def warm_key(plan: LaunchPlan) -> str:
    """Jobs share a JVM only if they agree on all that sticks to one."""
    jvm = plan.resolved(lambda name, subject: subject).jvm
    files = (jvm.app_jar, *jvm.jars, *jvm.files, *jvm.archives)
    paths = [*(split_alias(entry)[0] for entry in files), *jvm.links.values()]
    for key in ("spark.driver.extraClassPath", "spark.kerberos.keytab"):
        paths += jvm.said.get(key, "").split(os.pathsep)
    return cache_key(
        jvm._replace(installation=jvm.installation.versions()),  # type: ignore[arg-type]
        (jvm.installation.spark.home, jvm.installation.java.home, plan.request.properties),
        [fingerprint(jvm.cwd / path) for path in paths if path and path != jvm.app_jar],
        # The inode tells a folder from a new one of the same name.
        (jvm.cwd.stat().st_ino, _umask()),
        sorted(item for item in os.environ.items() if item[0].startswith(_STICKY_VARIABLES)),
    )


class WarmRun(JvmRun):
    def __init__(self, plan: LaunchPlan, owner: Owner, backend: Process, pool: Pool) -> None:
        super().__init__(owner, None)
        self._key = warm_key(plan)
        self._plan = plan.filled({TAG: plan.tag})
        self._backend = backend
        self._pool = pool
        self._slot: Slot | None = None
        # With every slot busy, a JVM for this job alone is quicker than waiting.
        self._is_one_off = False
        self._occupies_slot = False
        self._started: processes.Process | None = None
        self._log_position = 0
        self._log_tail = b""

    @property
    def handle(self) -> None:
        """The JVM ends with a launcher that is using it, and its application with the JVM."""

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
            slot.stop()
            yield from self._start_jvm(slot)
            yield from self._serve(slot)
            if self._plan.jvm.is_direct:
                archive.look_after(self._plan.jvm.installation, has_run=frames.has_started)
        if frames.outcome is None:
            yield Exited(self._exit_status(), is_over=False)
            return
        info = slot.info()
        if self._application:
            state = self._application.poll()
            info = info._replace(app_id=state.app_id, tracking_url=state.url)
            yield state
        # `warm stop` may have cleared the slot by now.
        if info.pid:
            slot.note(info._replace(last_used=time.time(), jobs=info.jobs + 1))
        yield Exited(0, is_over=not self._is_one_off)

    def kill(self) -> bool:
        slot = self._slot
        if slot is None or not self._occupies_slot:
            return True
        handle = slot.info().handle
        if not slot.stop(meanwhile=lambda: self._channel.receive(0)):
            return False
        self._channel.drain()
        self._read_log(slot)
        if self._pool.owner:
            self._pool.owner.guard(0)
        if handle and not self._application:
            self._application = self._backend.connect(handle, self._owner)
        return super().kill()

    def release(self) -> None:
        """A JVM that stays needs its files, and its driver has removed this job's."""
        if self._slot and not self._slot.is_alive():
            super().release()

    def close(self) -> None:
        self._owner.workspace.guard(0)
        super().close()
        if self._slot:
            self._slot.release()

    def _claim(self) -> Slot:
        self._slot = self._pool.claim(self._key)
        if self._slot is None:
            self._is_one_off = True
            self._slot = Slot(self._owner.workspace.folder / "slot")
            self._slot.claim()
        return self._slot

    def _start_jvm(self, slot: Slot) -> Iterator[Event]:
        spec = self._plan.spec
        plan = self._plan.filled({WARM_JVM: os.urandom(6).hex()})
        self._application = self._backend.application(plan, self._owner)
        info = WarmJvm(
            temp=plan.jvm.folder,
            cwd=str(plan.jvm.cwd),
            master=spec.master,
            driver_memory=spec.driver_memory,
            handle=self._application.handle if self._application else None,
        )
        with devices.lease(plan, self._owner) as grant:
            yield Started(grant.uuids)
            self._occupies_slot = True
            slot.note(info)
            Path(plan.jvm.folder).mkdir(mode=0o700)
            os.mkfifo(Path(plan.jvm.folder, "inbox"), 0o600)
            jvm = self._prepare(grant.plan)
            self._needs_kill = True
            with slot.life() as alive, open(slot.log, "ab", opener=open_private) as log:
                log.truncate(0)
                self._started = command.spawn(jvm, log, [*grant.fds, alive])
        pid = self._started.pid
        self._owner.workspace.guard(pid)
        processes.forget(self._started)
        slot.note(info._replace(key=self._key, pid=pid, gpus=grant.uuids))
        if self._pool.owner:
            self._pool.owner.guard(pid)

    def _serve(self, slot: Slot) -> Iterator[Event]:
        """Until the JVM has told the outcome, or has died."""
        info, channel = slot.info(), self._channel
        if not (info.temp and info.pid):
            return
        self._owner.workspace.guard(info.pid)
        own_id = Path(info.temp).name.removeprefix(_FOLDER_PREFIX)
        plan = self._plan.filled({WARM_JVM: own_id})
        channel.send(self._request(plan))
        try:
            # It stays open, since a new JVM reads it only later.
            inbox = descriptors.open_owned(Path(info.temp, "inbox"), os.O_RDWR)
        except FileNotFoundError:
            return
        try:
            os.write(inbox, bytes(self._owner.workspace.folder) + b"\n")
            self._survey(plan, slot.is_alive)
            while channel.frames.outcome is None and (channel.receive() or slot.is_alive()):
                self._read_log(slot)
                yield from self._tick()
        finally:
            descriptors.close(inbox)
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
        """Only its parent learns how a process ended. For the others, the log has to tell."""
        code = processes.exit_code(self._started, PATIENCE_SECONDS) if self._started else None
        if code is not None:
            return code
        return _SPARK_OUT_OF_MEMORY if b"OutOfMemoryError" in self._log_tail else _KILLED


def _umask() -> str:
    """Read without setting it, which would race with other threads."""
    try:
        return Path("/proc/self/status").read_text().partition("Umask:")[2].partition("\n")[0]
    except OSError:
        return ""
