"""Chapter 08 installs where it says, and leaves the user's saved settings alone."""

import nbformat

from cookbook import layout
from cookbook.execute import execute
from pi_jev_demo.config import Places, load, save
from pi_jev_demo.sidecar.registration import is_registered


def test_the_install_cell_follows_take_home_as_it_is_now(pi_command, tmp_path):
    places = Places(tmp_path)
    save({"gate.uncertain": "deny"}, places)
    notebook = nbformat.read(layout.CHECKOUT / "notebooks" / "08_take_it_home.ipynb", 4)
    (at,) = [i for i, cell in enumerate(notebook.cells) if "own_pi=TAKE_HOME" in cell.source]
    again = f"""\
assert not config.agent_dir().joinpath("pi-jev-cookbook").exists()
TAKE_HOME = True
{notebook.cells[at].source.rpartition(chr(10))[0]}
assert str(config.agent_dir()) in target.run("pi-jev install").text"""
    notebook.cells[at + 1 :] = [nbformat.v4.new_code_cell(again)]
    assert execute(notebook, "real", "simulated", 120).error is None
    assert is_registered(places)
    assert (load(places).gate.uncertain, load(places).skills.min_fit) == ("deny", 0.4)
