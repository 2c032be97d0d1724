import pytest

from pi_jev_demo.policies.gate.call import ToolCall


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "dev" / "code" / "team" / "app"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def save(project):
    """Writes files, given by their paths in the project."""

    def write(files):
        for name, text in files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.fixture
def call(project):
    """Makes a call in a project three folders below home. A bare string is a bash command."""

    def make(command=None, *, tool="bash", said=(), siblings=(), **input):
        if command is not None:
            input["command"] = command
        return ToolCall(tool, input, project, project.parents[2], tuple(said), "", tuple(siblings))

    return make


@pytest.fixture(scope="session")
def cases(request):
    """The model-labelled cases, as {label: [(tool, input), ...]}."""

    def parse(line):
        tool, _, argument = line.partition(": ")
        if tool in ("write", "edit", "read", "grep"):
            return tool, {"path": argument}
        if tool == "powershell":
            return tool, {"command": argument}
        return "bash", {"command": line.replace("⏎", "\n")}

    folder = request.config.rootpath / "tests" / "policies" / "gate" / "cases"
    return {
        path.stem: [
            parse(line)
            for line in path.read_text(encoding="utf-8").splitlines()
            if not line.startswith("##")
        ]
        for path in folder.glob("*.txt")
    }
