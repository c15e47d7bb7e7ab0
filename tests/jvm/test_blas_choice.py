"""Which library a job gets, and that whole scripts agree under it."""

import pytest

from mlsubmit import Session, SetupError, plan, submit
from mlsubmit.host import blas
from tests.support import jvms_under, write

pytestmark = pytest.mark.usefixtures("workdir")


_PRODUCTS = """
X = rand(rows=400, cols=30, seed=1)
y = rand(rows=400, cols=1, seed=2)
W = rand(rows=30, cols=30, seed=3)
show = function(matrix[double] M) {
  print(sum(M * matrix(seq(1, nrow(M) * ncol(M)), nrow(M), ncol(M))))
}
show(X %*% W)
show(t(X) %*% X)
show(X %*% t(X))
show(t(y) %*% y)
show(t(X) %*% y)
show(lm(X=X, y=y, verbose=FALSE))
show(lmCG(X=X, y=y, maxi=2, verbose=FALSE))
show(dist(X[1:20, ]) ^ 2)
[P, V] = pca(X=X, K=2)
show(abs(P))
F = rand(rows=2, cols=4, seed=4)
show(conv2d(X, F, SHAPES))
D = rand(rows=400, cols=40, seed=5)
show(conv2d_backward_filter(X, D, SHAPES))
show(conv2d_backward_data(F, D, SHAPES))
""".replace(
    "SHAPES", "input_shape=[400,1,5,6], filter_shape=[2,1,2,2], stride=[1,1], padding=[0,0]"
)


@pytest.mark.jvm
@pytest.mark.parametrize(
    "options",
    [{}, {"launcher": "spark-submit", "exec": "spark"}, {"set": {"sysds.codegen.enabled": True}}],
)
@pytest.mark.needs("openblas")
@pytest.mark.integration
def test_native_blas_agrees_with_java(options):
    script = write("s.dml", _PRODUCTS)
    jobs = [submit(script, blas=name, **options) for name in ("java", "openblas")]
    assert [job.stats["blas"] for job in jobs] == ["java", "openblas"]
    java, native = ([float(line) for line in job.stdout.split()] for job in jobs)
    assert len(java) == 12
    assert native == pytest.approx(java, rel=1e-9)


@pytest.mark.jvm
@pytest.mark.integration
def test_a_named_blas_that_does_not_load_is_an_error(workdir, monkeypatch):
    monkeypatch.setattr(blas, "_SYSTEM_FOLDERS", ())
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    with pytest.raises(SetupError, match=r"(?s)libmkl_rt.so was not found.*install"):
        plan("demo", blas="mkl")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(write(workdir / "libmkl_rt.so", "junk").parent))
    job = submit("demo", blas="mkl", check=False)
    assert (job.returncode, "could not load mkl" in job.cause) == (3, True)
    write("libopenblas.so.0", "junk")
    assert blas.automatic_blas() == (None, f"{workdir}/libopenblas.so.0 does not load")


@pytest.mark.jvm
@pytest.mark.needs("openblas")
def test_auto_leaves_a_parfor_to_java_in_the_same_warm_jvm(tempdir):
    product = "A = rand(rows=50, cols=50)\nprint(sum((A %*% A) ^ 2))"
    plain, loop = write("a.dml", product), write("b.dml", f"parfor (i in 1:2) {{\n{product}\n}}")
    with Session() as session:
        used, jvms = [], set()
        for script in (loop, plain, loop, plain):
            used.append(session.submit(script).stats["blas"])
            jvms.update(jvms_under(tempdir))
    native = "openblas" if blas.automatic_blas()[0] else "java"
    assert (used, len(jvms)) == (["java", native, "java", native], 1)
