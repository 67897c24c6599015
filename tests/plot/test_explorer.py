import subprocess
import sys

import pytest

from hmmc import plot

# In a process of its own, since the kernel's client leaves event loops and sockets to the collector.
RUN_NOTEBOOK = """
import sys, nbclient, nbformat
notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in sys.argv[1:]])
nbclient.execute(notebook, kernel_name="python3", timeout=120)
print(*notebook.cells[0].outputs[0].data)
print("".join(output.text for output in notebook.cells[1].outputs))
"""
SHOW = "import hmmc; box = hmmc.plot.explorer(); box"
SLIDE = """
switch, variance, summary, picture = box.children
pictures = [bytes(picture.value)]
for slider, value in (variance, 10), (switch, 1), (variance, 1e-8), (switch, 0):
    slider.value = value
    pictures.append(bytes(picture.value))
    print(slider.value, summary.value)
print(len({png for png in pictures if png[1:4] == b"PNG"}), "pictures")
"""


def run(*arguments):
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True)


def test_the_sliders_work_in_a_real_kernel():
    result = run(RUN_NOTEBOOK, SHOW, SLIDE)
    assert result.returncode == 0, result.stderr
    kinds, noisy, _, quiet, stuck, count = result.stdout.strip().splitlines()
    assert "application/vnd.jupyter.widget-view+json" in kinds
    assert "Wrong at 0 " not in noisy
    assert quiet.startswith("1e-08 Wrong at 0 of 200")
    assert stuck.startswith("0.0 Wrong at 0 of 200")
    assert count == "5 pictures"


def test_extras_are_imported_only_when_used():
    result = run("import sys, hmmc.plot; print({'matplotlib', 'ipywidgets'} & set(sys.modules))")
    assert result.stdout == "set()\n"


@pytest.mark.parametrize("package", ["matplotlib", "ipywidgets"])
def test_a_missing_extra_is_named(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        plot.explorer()
