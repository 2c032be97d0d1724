"""Hooks run on other threads, yet speak in the cell that waits for them."""

import nbclient
import nbformat


def test_a_hooks_print_and_traceback_appear_in_the_prompting_cell():
    cells = [
        "from pi_jev_demo import Pi, bash\n"
        "def my_gate(call):\n"
        "    print('saw', call.command)\n"
        "    return {}['oops']\n"
        "pi = Pi('real', gate=my_gate)",
        "pi.prompt('Go', [bash('true')])",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    nbclient.execute(notebook, allow_errors=True)
    printed, error = notebook.cells[1].outputs
    assert printed.text == "saw true\n"
    assert error.ename == "KeyError"
    assert "my_gate" in "".join(error.traceback)
