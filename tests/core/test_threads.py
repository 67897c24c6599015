import pytest

from hmmc._core.team import share
from hmmc._threads import thread_count


def test_joblib_limit_applies_to_the_default_only(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count(None) == 1
    assert thread_count(3) == 3


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(n_jobs)


def test_every_task_runs_once():
    queue, done = iter(range(1000)), []
    share(lambda: done.extend(queue), 4)
    assert sorted(done) == list(range(1000))
