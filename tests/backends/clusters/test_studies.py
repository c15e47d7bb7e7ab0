import json

import pytest

pytestmark = pytest.mark.cluster


# In parallel, the first application may take every executor; the second must still get its turn.
@pytest.mark.parametrize(("mode", "parallel"), [("client", 1), ("client", 2), ("cluster", 1)])
@pytest.mark.extended
def test_a_study_on_a_cluster(site, mode, parallel):
    site.write("sum.dml", 'print("total=" + sum(rand(rows=100, cols=1, min=$k, max=$k)))\n')
    study = {
        "script": "sum.dml",
        "master": site.master,
        "deploy_mode": mode,
        "exec": "spark",
        "target": {"name": "total", "goal": "maximize"},
        "parameters": {"k": {"choice": [1, 2]}},
    }
    site.write("study.yaml", json.dumps(study))
    done = site.run("tune", "study.yaml", "--json", "--parallel", str(parallel))
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["best"]["params"], result["best"]["value"]) == ({"k": 2}, 200)
    applications = {site.status(trial["job_id"])["app_id"] for trial in result["trials"]}
    assert applications <= site.applications().keys()
    assert len(applications) == (parallel if mode == "client" else 2)
