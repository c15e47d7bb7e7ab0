"""The one declaration of every option. Flags, keywords, YAML keys, help and schema follow it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

from mlsubmit.options import kinds
from mlsubmit.options.values import Argument


class Option:
    """How a `JobSpec` field is written, and all that other code needs to know about it.

    `spark_key` is the Spark property that it stands for.
    `scope` says what it belongs to: jobs share a warm JVM only if their "jvm" options agree, and
    `rerun` leaves out the "display" ones.
    `secret` is "always" for a value that is never shown, and "maybe" where its text decides.
    `backends` names those that take it, if not all do.
    `connects` marks one that says how files and tables are reached, for `peek` and `advise` too.
    """

    name: str

    def __init__(
        self,
        kind: kinds.Kind,
        metavar: str,
        help: str,
        *,
        short: str | None = None,
        spark_key: str | None = None,
        scope: Literal["jvm", "job", "display"] = "job",
        secret: Literal["never", "maybe", "always"] = "never",
        backends: tuple[str, ...] | None = None,
        implies_gpu: bool = False,
        connects: bool = False,
    ) -> None:
        self.kind = kind
        self.metavar = metavar
        self.help = help
        self.short = short
        self.spark_key = spark_key
        self.scope = scope
        self.secret = secret
        self.backends = backends
        self.implies_gpu = implies_gpu
        self.connects = connects

    @property
    def long(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def flag(self) -> str:
        """The spelling that messages use."""
        return self.short or self.long


def is_java_options(key: str) -> bool:
    return key.endswith(".extraJavaOptions")


_EMPTY: Mapping[str, Any] = {}
_NAMES = "a name is a letter followed by letters, digits or _"
_TEXT, _SWITCH, _COUNT = kinds.Kind(), kinds.Switch(), kinds.Count()
_PATH, _MEMORY, _DURATION = kinds.Location(), kinds.Memory(), kinds.Duration()
_SETTINGS, _WORDS = kinds.Pairs(kinds.AnyText()), kinds.Many(kinds.AnyText(), "one")
_EXPLAIN_LEVELS = kinds.Choice(
    "hops", "runtime", "recompile_hops", "recompile_runtime", "codegen", "codegen_recompile"
)


# fmt: off
class JobSpec(NamedTuple):
    """A job as the user asked for it. None leaves the choice to the site's or our default."""

    script: Annotated[str | None, Option(
        kinds.Script(), "SCRIPT", short="-f",
        help="A path, a Hadoop URI, - for stdin, or a name from `mlsubmit scripts`.")] = None
    dml: Annotated[str | None, Option(
        _TEXT, "TEXT", "The script itself, in place of -f.")] = None
    function: Annotated[str | None, Option(
        _TEXT, "NAME", "Run this function of the script, in place of its statements.")] = None
    nvargs: Annotated[Mapping[str, Argument], Option(
        kinds.Pairs(kinds.Parameter(), kinds.PARAMETER_NAME, _NAMES), "K=V...", short="-nvargs",
        help="Values of the script's named $parameters.", secret="maybe")] = _EMPTY
    args: Annotated[tuple[Argument, ...], Option(
        kinds.Many(kinds.Parameter()), "V...", short="-args",
        help="Values of $1, $2 and so on.")] = ()
    inputs: Annotated[Mapping[str, object], Option(
        kinds.Pairs(kinds.Source(), kinds.PARAMETER_NAME, _NAMES), "NAME=PATH...", short="--in",
        help="Bind $NAME or a variable to a file, folder, glob, URI, table:NAME, sql:QUERY or -.",
    )] = _EMPTY
    outputs: Annotated[Mapping[str, str | None], Option(
        kinds.Outputs(_NAMES), "NAME=PATH...", short="--out",
        help="Save $NAME or a variable to a file or URI in its suffix's format, table:NAME or -.",
    )] = _EMPTY
    columns: Annotated[Mapping[str, str], Option(
        kinds.ColumnsByName(_NAMES, "X=age,income"), "NAME=LIST...",
        help="Read only these columns of an input: names, numbers or ranges.")] = _EMPTY
    drop: Annotated[Mapping[str, str], Option(
        kinds.ColumnsByName(_NAMES, "X=id,price"), "NAME=LIST...",
        help="Leave out these columns of an input.")] = _EMPTY
    keep: Annotated[Mapping[str, str], Option(
        kinds.ColumnsByName(_NAMES, "Y=X.id"), "OUT=IN.LIST...",
        help="Put these columns of an input in front of an output, row for row.")] = _EMPTY
    sheet: Annotated[Mapping[str, str], Option(
        kinds.Pairs(_TEXT, kinds.PARAMETER_NAME, _NAMES), "NAME=SHEET...",
        help="The sheet of an .xlsx input, by name or number. Default: the first.")] = _EMPTY
    csv: Annotated[Mapping[str, str], Option(
        _SETTINGS, "[NAME.]KEY=V...",
        help="Settle how CSV inputs are read, as in header=yes or X.decimal=,")] = _EMPTY
    seed: Annotated[int | None, Option(
        kinds.Count(0, 2**31 - 1), "N",
        help="The seed of rand() and sample(), and of an unset $seed. Default: a new one.")] = None
    overwrite: Annotated[bool, Option(
        _SWITCH, "",
        help="Let an output replace a table, and write() a folder, symlink or device.")] = False

    master: Annotated[str | None, Option(
        _TEXT, "URL", spark_key="spark.master",
        help="local[N], yarn, spark://HOST:PORT or k8s://URL. Default: local[*].",
        scope="jvm")] = None
    deploy_mode: Annotated[str | None, Option(
        kinds.Choice("client", "cluster"), "MODE", spark_key="spark.submit.deployMode",
        help="Where the driver runs: client (here, the default) or cluster.", scope="jvm")] = None
    name: Annotated[str | None, Option(
        _TEXT, "NAME", spark_key="spark.app.name",
        help="The job's and the application's name. Default: the script's.")] = None
    driver_memory: Annotated[str | None, Option(
        kinds.DriverMemory(), "SIZE", spark_key="spark.driver.memory",
        help="The driver's heap, or auto to fit the script. Default: 8g, or 3/4 of the memory.",
        scope="jvm")] = None
    driver_cores: Annotated[int | None, Option(
        _COUNT, "N", "The driver's cores in cluster mode.", spark_key="spark.driver.cores",
        scope="jvm")] = None
    num_executors: Annotated[int | None, Option(
        _COUNT, "N", "How many executors.", spark_key="spark.executor.instances",
        scope="jvm")] = None
    executor_memory: Annotated[str | None, Option(
        _MEMORY, "SIZE", "Each executor's heap.", spark_key="spark.executor.memory",
        scope="jvm")] = None
    executor_cores: Annotated[int | None, Option(
        _COUNT, "N", "Each executor's cores.", spark_key="spark.executor.cores",
        scope="jvm")] = None
    conf: Annotated[Mapping[str, str], Option(
        kinds.Pairs(kinds.AnyText(), join=is_java_options), "K=V...",
        help="Spark properties.", scope="jvm", secret="maybe", connects=True)] = _EMPTY
    properties_file: Annotated[str | None, Option(
        _PATH, "FILE", "Spark properties, laid over the site's spark-defaults.conf.",
        scope="jvm", connects=True)] = None
    env: Annotated[Mapping[str, str], Option(
        kinds.Pairs(kinds.AnyText(), r"[a-zA-Z_][a-zA-Z0-9_]*", _NAMES), "K=V...",
        help="Environment variables for driver and executors.",
        scope="jvm", secret="maybe")] = _EMPTY
    jars: Annotated[tuple[str, ...], Option(
        kinds.Files(), "JAR...", "More JARs for driver and executors.",
        scope="jvm", connects=True)] = ()
    files: Annotated[tuple[str, ...], Option(
        kinds.Files(), "FILE[#NAME]...", "Files to ship with the job.", scope="jvm")] = ()
    archives: Annotated[tuple[str, ...], Option(
        kinds.Files(), "FILE[#NAME]...", "Archives to ship and unpack.", scope="jvm")] = ()
    packages: Annotated[tuple[str, ...], Option(
        kinds.CommaSeparated(_TEXT), "G:A:V...", "Maven packages for driver and executors.",
        scope="jvm", connects=True)] = ()
    queue: Annotated[str | None, Option(
        _TEXT, "NAME", "The YARN queue.", spark_key="spark.yarn.queue",
        scope="jvm", backends=("yarn",))] = None
    proxy_user: Annotated[str | None, Option(
        _TEXT, "USER", "Submit on behalf of this user.", scope="jvm", connects=True)] = None
    principal: Annotated[str | None, Option(
        _TEXT, "NAME", "The Kerberos principal; needs --keytab.",
        scope="jvm", secret="always", backends=("process", "yarn", "kubernetes"))] = None
    keytab: Annotated[str | None, Option(
        _PATH, "FILE", "The principal's keytab.", scope="jvm", secret="always")] = None
    image: Annotated[str | None, Option(
        _TEXT, "IMAGE", "The container image, for Kubernetes or YARN's Docker runtime.",
        scope="jvm", backends=("yarn", "kubernetes"))] = None
    namespace: Annotated[str | None, Option(
        _TEXT, "NAME", "The Kubernetes namespace.", spark_key="spark.kubernetes.namespace",
        scope="jvm", backends=("kubernetes",))] = None
    service_account: Annotated[str | None, Option(
        _TEXT, "NAME", "The Kubernetes service account of the driver's pod.",
        spark_key="spark.kubernetes.authenticate.driver.serviceAccountName",
        scope="jvm", backends=("kubernetes",))] = None
    spark_arg: Annotated[tuple[str, ...], Option(
        _WORDS, "WORD", "One more word for spark-submit; repeat it for each.",
        scope="jvm", secret="maybe")] = ()

    exec: Annotated[str, Option(
        kinds.Choice("hybrid", "singlenode", "spark", synonyms={"hybrid_spark": "hybrid"}),
        "MODE", "hybrid (the default), singlenode or spark.", short="-exec")] = "hybrid"
    config: Annotated[str | None, Option(
        _PATH, "FILE", "The runtime's XML configuration.", short="-config", scope="jvm")] = None
    set: Annotated[Mapping[str, str], Option(
        _SETTINGS, "sysds.KEY=V...", "Runtime settings, laid over the XML.",
        scope="jvm", secret="maybe")] = _EMPTY
    explain: Annotated[str | None, Option(
        kinds.Implied(_EXPLAIN_LEVELS, "runtime"), "[LEVEL]", short="-explain",
        help="Print the plan on stderr: runtime (the default), hops, recompile_runtime, "
             "recompile_hops, codegen or codegen_recompile.")] = None
    stats: Annotated[int | None, Option(
        kinds.Implied(_COUNT, 10), "[N]", short="-stats",
        help="Print statistics on stderr, with the N (10) slowest instructions and lines.")] = None
    debug: Annotated[bool, Option(
        _SWITCH, "", "Print Java's stack trace when the job fails.", short="-debug")] = False
    lineage: Annotated[str | None, Option(
        kinds.Implied(_TEXT, "trace"), "[MODE]", short="-lineage",
        help="Trace lineage; a MODE such as reuse_full also reuses results.", scope="jvm")] = None
    runtime_arg: Annotated[tuple[str, ...], Option(
        _WORDS, "WORD", "One more word for the runtime; repeat it for each.", scope="jvm")] = ()
    blas: Annotated[str, Option(
        kinds.Choice("auto", "java", "openblas", "mkl"), "NAME",
        help="Matrix library: auto (the default), java, openblas or mkl.", scope="jvm")] = "auto"

    gpu: Annotated[str | None, Option(
        kinds.Implied(kinds.Choice("auto", "force"), "auto"), "[force]", short="-gpu",
        help="Use a GPU where it pays, or with force wherever possible.", implies_gpu=True)] = None
    gpus: Annotated[int | None, Option(
        _COUNT, "N", "How many idle GPUs to lease; implies -gpu.",
        scope="jvm", implies_gpu=True)] = None
    gpu_memory: Annotated[str | None, Option(
        _MEMORY, "SIZE", "The least free memory that a GPU must have; implies -gpu.",
        scope="jvm", implies_gpu=True)] = None
    gpu_ids: Annotated[tuple[str, ...], Option(
        kinds.CommaSeparated(_TEXT), "ID...", "GPUs by index or UUID; implies -gpu.",
        scope="jvm", implies_gpu=True)] = ()
    gpu_wait: Annotated[float, Option(
        _DURATION, "TIME", "How long to queue for idle GPUs. Default: not at all.")] = 0.0

    timeout: Annotated[float | None, Option(
        _DURATION, "TIME", "End the job after this long, retries included, and exit 124.")] = None
    retries: Annotated[int, Option(
        kinds.Count(0), "N", "Try again up to N times after a transient fault.")] = 0
    retry_delay: Annotated[float, Option(
        _DURATION, "TIME", "The first pause before a retry; it doubles. Default: 2s.")] = 2.0
    detach: Annotated[bool, Option(
        _SWITCH, "", "Print the job's id and leave it running.", scope="display")] = False
    orphan: Annotated[str | None, Option(
        kinds.Choice("keep", "kill"), "WHAT",
        help="If the launcher dies, keep or kill a remote driver. The default is keep, but for a "
        "Python call that waits.")] = None
    links: Annotated[Mapping[str, str], Option(
        kinds.Pairs(_TEXT, key=r".+"), "NAME=URL...", "URLs to show in the status.")] = _EMPTY
    advise: Annotated[bool, Option(
        _SWITCH, "", "Gather evidence, and say afterwards what made the job slow.",
        scope="display")] = False
    verbose: Annotated[bool, Option(
        _SWITCH, "", "Stream the JVM's log on stderr.", short="-v", scope="display")] = False

    warm: Annotated[bool, Option(
        _SWITCH, "", "Reuse a JVM from an earlier job, and leave it running.")] = False
    warm_idle: Annotated[float, Option(
        _DURATION, "TIME", "How long a warm JVM waits for a job. Default: 10m.",
        scope="jvm")] = 600.0
    launcher: Annotated[str, Option(
        kinds.Choice("auto", "spark-submit"), "NAME",
        help="auto starts Java directly where it can; spark-submit never does.",
        scope="jvm")] = "auto"
    spark_home: Annotated[str | None, Option(
        _PATH, "DIR", "The Spark to use. Default: SPARK_HOME, then pyspark.",
        scope="jvm", connects=True)] = None
    runtime_home: Annotated[str | None, Option(
        _PATH, "DIR",
        help="The runtime. Default: SYSTEMDS_ROOT, SYSTEMML_HOME, then the wheel.",
        scope="jvm")] = None
    # fmt: on

    @property
    def uses_gpu(self) -> bool:
        return any(getattr(self, name) for name in GPU_OPTIONS)


def _declared_options() -> dict[str, Option]:
    options = {}
    for name, hint in get_type_hints(JobSpec, include_extras=True).items():
        options[name] = hint.__metadata__[0]
        options[name].name = name
    return options


OPTIONS = _declared_options()
GPU_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.implies_gpu)
