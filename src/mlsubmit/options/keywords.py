"""The keywords of `submit`. Written by tools/generate.py."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

StrPath = str | os.PathLike[str]
Scalar = str | int | float | bool | os.PathLike[str]


# fmt: off
class Options(TypedDict, total=False):
    dml: str | None
    function: str | None
    nvargs: Mapping[str, Scalar] | None
    args: Sequence[Scalar] | Scalar | None
    inputs: Mapping[str, object] | None
    outputs: Mapping[str, StrPath | None] | Sequence[str] | None
    columns: Mapping[str, str | int | Sequence[str | int]] | None
    drop: Mapping[str, str | int | Sequence[str | int]] | None
    keep: Mapping[str, str | int | Sequence[str | int]] | None
    sheet: Mapping[str, str] | None
    csv: Mapping[str, Scalar] | None
    seed: int | None
    overwrite: bool | None
    master: str | None
    deploy_mode: Literal["client", "cluster"] | None
    name: str | None
    driver_memory: str | int | None
    driver_cores: int | None
    num_executors: int | None
    executor_memory: str | int | None
    executor_cores: int | None
    conf: Mapping[str, Scalar] | None
    properties_file: StrPath | None
    env: Mapping[str, Scalar] | None
    jars: Sequence[StrPath] | StrPath | None
    files: Sequence[StrPath] | StrPath | None
    archives: Sequence[StrPath] | StrPath | None
    packages: Sequence[str] | str | None
    queue: str | None
    proxy_user: str | None
    principal: str | None
    keytab: StrPath | None
    image: str | None
    namespace: str | None
    service_account: str | None
    spark_arg: Sequence[Scalar] | Scalar | None
    exec: Literal["hybrid", "singlenode", "spark", "hybrid_spark"] | None
    config: StrPath | None
    set: Mapping[str, Scalar] | None
    explain: bool | Literal["hops", "runtime", "recompile_hops", "recompile_runtime", "codegen", "codegen_recompile"] | None
    stats: bool | int | None
    debug: bool | None
    lineage: bool | str | None
    runtime_arg: Sequence[Scalar] | Scalar | None
    blas: Literal["auto", "java", "openblas", "mkl"] | None
    gpu: bool | Literal["auto", "force"] | None
    gpus: int | None
    gpu_memory: str | int | None
    gpu_ids: Sequence[str] | str | None
    gpu_wait: str | float | None
    timeout: str | float | None
    retries: int | None
    retry_delay: str | float | None
    detach: bool | None
    orphan: Literal["keep", "kill"] | None
    links: Mapping[str, str] | None
    advise: bool | None
    verbose: bool | None
    warm: bool | None
    warm_idle: str | float | None
    launcher: Literal["auto", "spark-submit"] | None
    spark_home: StrPath | None
    runtime_home: StrPath | None
