"""The native threads at the edges of a process's life. Each script would hang or crash if they failed."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from hmmc import inference
from hmmc._core.team import share

def problem(n_states, n_steps):
    rng = np.random.default_rng(0)
    start, *transmat = rng.dirichlet(np.ones(n_states), n_states + 1)
    return start, np.array(transmat), rng.normal(size=(n_steps, n_states))

def scores(n_jobs):
    return [inference.smooth(*problem(*shape), n_jobs=n_jobs)[0] for shape in [(5, 50_000), (500, 60)]]

def with_a_helper(work):
    caller, came = threading.get_ident(), threading.Event()
    share(lambda: came.wait(60) if threading.get_ident() == caller else (came.set(), work()), 2)
    assert came.is_set()

def on_alarm(handler):
    signal.signal(signal.SIGALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_REAL, 0.05)
"""

SCRIPTS = {
    "a helper keeps off the caller's core": """
cores, seen = os.sched_getaffinity(0) if sys.platform == "linux" else (), []
if len(cores) > 1:
    for _ in range(3):  # the first call starts it, and the second may move it only after its work
        with_a_helper(lambda: seen.append(os.sched_getaffinity(0)))
    assert seen[-1] < cores == os.sched_getaffinity(0)
""",
    "no thread can start": """
threading.stack_size(2**62)
assert scores(4) == scores(1)
threading.stack_size(0)
with_a_helper(list)
""",
    "more threads than cores": """
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
assert scores(64) == scores(1)
""",
    "a sleeping helper wakes": """
for pause in np.geomspace(1e-5, 3e-3, 100):
    time.sleep(pause)
    with_a_helper(list)
""",
    "a helper keeps its thread state, which is unsafe to make during a fork": """
own, counts = threading.local(), []
def count():
    own.calls = getattr(own, "calls", 0) + 1
    counts.append(own.calls)
with_a_helper(count), with_a_helper(count)
assert counts == list(range(1, max(2, len(counts)) + 1))  # a quick helper may take the caller's part too
""",
    "a helper's error reaches the caller": """
try:
    with_a_helper(lambda: 1 / 0)
    sys.exit("no error")
except ZeroDivisionError:
    with_a_helper(list)
""",
    "Ctrl-C while the caller waits for a helper": """
stopped, caller, came = threading.Event(), threading.get_ident(), threading.Event()
def work():
    if threading.get_ident() == caller:
        return came.wait(60)
    came.set(), time.sleep(0.05), os.kill(os.getpid(), signal.SIGINT)
    while not stopped.is_set():
        pass
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    share(work, 2, stopped.set)
    sys.exit("no interrupt")
except KeyboardInterrupt:
    with_a_helper(list)
""",
    "a signal handler sees denormals": """
arguments, tiny = problem(1000, 4000), 1e-308
on_alarm(lambda: sys.exit(not tiny / 100 * 100 > 0))
while True:
    inference.smooth(*arguments, n_jobs=1)
""",
    "a signal handler forks": """
children, caller, came = [], threading.get_ident(), threading.Event()
def work():
    if threading.get_ident() == caller:
        came.wait(60), on_alarm(lambda: children.append(os.fork()))
    came.set()
    while not children:
        time.sleep(0.001)
try:
    share(work, 2)
except RuntimeError:
    os._exit(7)
assert children[0] and os.waitstatus_to_exitcode(os.wait()[1]) == 7
""",
    "a call while the interpreter exits": """
class Late:
    def __del__(self, share=share, sleep=time.sleep):
        share(lambda: sleep(0.05), 2)
with_a_helper(list)
sys.late = Late()
""",
    "daemon threads at work while the interpreter exits": """
def repeat(function, *arguments, **options):
    while True:
        function(*arguments, **options)
for call in (share, list, 3), (inference.smooth, *problem(300, 3000)):
    threading.Thread(target=repeat, args=call, daemon=True).start()
time.sleep(0.1)
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name):
    done = subprocess.run([sys.executable, "-c", PRELUDE + SCRIPTS[name]], capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
