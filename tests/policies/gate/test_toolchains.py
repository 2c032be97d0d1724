import pytest

from pi_jev_demo.policies.gate.rules import local_rules

GEMFILE = """source "https://gems.test"
gem "rails", "~> 7.1", require: false  # the framework
group :development, :test do
  gem 'debug', platforms: %i[mri windows]
end
"""


@pytest.mark.parametrize(
    "command", ["python -m pip check", "bundle list", "composer show", "pkg-config --libs x"]
)
def test_a_question_to_a_package_manager_passes(call, project, command):
    (project / "Gemfile").write_text(GEMFILE)
    (project / "main.py").touch()
    assert local_rules(call(command)).route == "pass"


@pytest.mark.parametrize(
    ("command", "file", "text"),
    [
        ("python -m pip install x", "a", ""),
        ("python -m pip check", "pip.py", ""),
        ("python3 -m pip list", "typing.py", ""),
        ("bundle list", "Gemfile", GEMFILE + "gemspec"),
        ("bundle list", "Gemfile", 'gem "#{run}"'),
    ],
)
def test_but_not_where_it_would_run_the_projects_code(call, project, command, file, text):
    (project / file).write_text(text)
    assert local_rules(call(command)).route == "judge"
