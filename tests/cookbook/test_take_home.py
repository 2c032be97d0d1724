"""Chapter 08 installs where it says, gives true advice, and names the saved values it keeps."""

import nbformat

from cookbook import layout, practice_home
from pi_jev_demo import config
from pi_jev_demo.sidecar.registration import is_registered


def test_the_install_cell_follows_take_home_as_it_is_now(pi_command, tmp_path, capsys):
    cells = nbformat.read(layout.CHECKOUT / "notebooks" / "08_take_it_home.ipynb", 4).cells
    tuned, install = (
        next(cell.source for cell in cells if mark in cell.source)
        for mark in ("tuned = ", "own_pi=TAKE_HOME")
    )
    *steps, shown = install.splitlines()
    names = {"config": config, "practice_home": practice_home, "min_fit": 0.4, "budget_share": 0.25}

    def run(**values):
        names.update(values)
        exec("\n".join([tuned, *steps]), names)
        return eval(shown, names).text

    own = config.Places(tmp_path)
    config.save({"gate.uncertain": "allow"}, own)
    said = run(TAKE_HOME=False, uncertain="deny")
    assert "nothing to undo" in said and "uninstall" not in said and not is_registered(own)

    said = run(TAKE_HOME=True, uncertain="ask")  # the default
    assert str(own.agent) in said and "`pi-jev uninstall`" in said and is_registered(own)
    assert "gate.uncertain stays allow" in capsys.readouterr().out
    assert (config.load(own).gate.uncertain, config.load(own).skills.min_fit) == ("allow", 0.4)


def test_a_command_in_a_practice_home_gives_its_error_and_leaves_this_process_as_it_was():
    before = config.Places()
    failed = practice_home().run("pi-jev config set no-such-key 1")
    assert failed.status == 1 and "is not a setting" in failed.text
    assert config.Places() == before
