"""The corrections leave a sample of the runtime's builtins with the results that they had."""

import numpy as np
import pytest

from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import batch, corrections, probe
from mlsubmit.jvm.protocol import own_request

DATA = """
X = rand(rows=203, cols=5, min=-1, max=1, seed=1)
y = X %*% seq(1, 5) + rand(rows=203, cols=1, seed=2)
labels = 1 + (y > 0)
collinear = cbind(X, X[, 1] + X[, 2])
"""
CALLS = (
    "R = lm(X=X, y=y, icpt=1, verbose=FALSE)",
    "R = lmCG(X=X, y=y, icpt=2, verbose=FALSE)",
    "B = lmDS(X=collinear, y=y, reg=0, verbose=FALSE); R = collinear %*% B",
    "[R, S] = steplm(X=X, y=y, verbose=FALSE)",
    "R = glm(X=X, Y=abs(y), dfam=1, vpow=1, link=1, lpow=0, verbose=FALSE)",
    "R = multiLogReg(X=X, Y=labels, icpt=1, reg=0.1, verbose=FALSE)",
    "R = l2svm(X=X, Y=2 * labels - 3, verbose=FALSE)",
    "R = msvm(X=X, Y=labels + (y > 3), verbose=FALSE)",
    "R = lasso(X=X, y=y)",
    "[prior, R] = naiveBayes(D=abs(X), C=labels, verbose=FALSE)",
    "[R, Y] = kmeans(X=X, k=3, runs=1, seed=1)",
    "[Y, V, a, b] = pca(X=X, K=2); R = abs(V)",
    "[R, a, b] = scale(X=X)",
    "[R, a, b] = normalize(X=X)",
    "R = cor(X)",
    "R = dist(X[1:9, ])",
    "[R, a, b] = winsorize(X=X, verbose=FALSE)",
    "[R, a, b, c] = outlierByIQR(X=X, k=0.3, max_iterations=1, verbose=FALSE)",
    "[R, a] = imputeByMean(X / (X > -0.5) * (X > -0.5), matrix(0, 1, 5))",
    "[R, a] = confusionMatrix(P=labels, Y=1 + (y > 1))",
    "R = as.matrix(auc(Y=labels - 1, P=X[, 5]))",
    "R = toOneHot(X=labels, numClasses=2)",
    "R = univar(X=X, types=matrix(1, 1, 5))",
    "R = decisionTree(X=ceil(3 * abs(X)), y=labels, ctypes=matrix('1 1 1 1 1 2', 1, 6), seed=1)",
    "R = components(G=dist(X[1:30, ]) < 0.9, verbose=FALSE)",
    "R = pageRank(G=abs(X[1:5, ]), p=X[1:5, 1], e=X[1:5, 2], u=X[1, ])",
    "R = softmax(X)",
    "R = matrix(0, 4, 5); parfor (i in 1:4) { B = lm(X=X, y=y * i, verbose=FALSE); R[i, ] = t(B) }",
)


@pytest.mark.jvm
@pytest.mark.systemds
@pytest.mark.extended
def test_builtins_give_what_they_give_on_the_stock_runtime(workdir):
    installation = find_installation(None, None)
    probe.prepare(installation)
    requests = {
        f"call{number}": own_request(
            f'{DATA}{call}\nprint("= " + toString(R, rows=999, decimal=12))', installation.runtime
        )._replace(local_threads=2)
        for number, call in enumerate(CALLS)
    }
    stock = batch.run(
        installation, requests, workdir, None, corrections._original(installation, workdir)
    )
    ours = batch.run(installation, requests, workdir, None)
    for name, call in zip(requests, CALLS, strict=True):
        assert (stock.failure(name), ours.failure(name)) == (None, None), call
        before, now = (
            np.array(each.frames[name, "out"].decode().rpartition("= ")[2].split(), float)
            for each in (stock, ours)
        )
        assert before.size
        np.testing.assert_allclose(now, before, rtol=1e-7, atol=1e-9, err_msg=call)
