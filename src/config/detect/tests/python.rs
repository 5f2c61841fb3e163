//! Python's installers and its choice of runner.

use super::{check_setup, check_verify};

const CASE: &str = "import unittest\nclass TestA(unittest.TestCase):\n    def test_a(self): pass";

#[test]
fn unittest_is_used_only_where_it_finds_every_test() {
    let venv = r#"PATH="$PWD/.venv/bin:$PATH" python3"#;
    let pytest = &format!(
        "{venv} -m pytest --verbosity=1 --maxfail=0 --continue-on-collection-errors || [ $? -eq 5 ]"
    );
    let unittest = "python3 -m unittest discover -v || [ $? -eq 5 ]";
    let case = ("tests/test_a.py", CASE);
    check_verify(&[
        (&[("app.py", "")], unittest),
        (&[case, ("tests/__init__.py", "")], unittest),
        (&[case], "python3 -m unittest discover -v -s tests/ || [ $? -eq 5 ]"),
        (&[case, ("tests/deep/test_b.py", CASE)], pytest),
        (&[case, ("tests/test_b.py", "def test_b(): pass")], pytest),
        (&[case, ("conftest.py", "")], pytest),
        (&[("pyproject.toml", "")], pytest),
        (
            &[("app.py", ""), ("src/tests.py", CASE)],
            "python3 -m unittest discover -v -s src/ || [ $? -eq 5 ]",
        ),
        (
            &[("tests.py", "def test_b(): pass")],
            &pytest.replace(" ||", " -o 'python_files=test_*.py *_test.py tests.py' ||"),
        ),
        (&[("tests.py", CASE), ("pytest.ini", "python_files = check_*.py")], pytest),
        (&[("scripts/test.py", "deploy()"), ("conftest.py", "")], pytest),
        (
            &[("manage.py", "import django"), ("requirements.txt", "")],
            &format!("{venv} manage.py test --verbosity=2 --noinput || [ $? -eq 5 ]"),
        ),
    ]);
}

#[test]
fn everything_is_installed_into_the_checkout() {
    let case = ("test_a.py", CASE);
    let uv = "UV_PROJECT_ENVIRONMENT=.venv uv sync --frozen";
    let pip = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/python -m pip install";
    let project = |text| ("pyproject.toml", text);
    check_setup(&[
        (&[case, project("[project]")], "", &[]),
        (
            &[
                case,
                ("uv.lock", ""),
                project("[tool.uv.workspace]\n[dependency-groups]\ntest = []\ndocs = []"),
            ],
            &format!("{uv} --all-packages --group test"),
            &["uv.lock"],
        ),
        (
            &[("uv.lock", ""), project("")],
            &format!("{uv} && {{ [ -x .venv/bin/pytest ] || uv pip install --python .venv pytest; }}"),
            &["uv.lock"],
        ),
        (
            &[case, ("poetry.lock", ""), project("[tool.poetry.group.test]")],
            "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true \
             poetry install --no-interaction --with test",
            &["poetry.lock"],
        ),
        (
            &[("requirements-dev.txt", "")],
            &format!("{pip} -r requirements-dev.txt pytest"),
            &["requirements-dev.txt"],
        ),
        (
            &[case, project("[project]\ndependencies = ['six>=1']")],
            &format!("{pip} 'six>=1'"),
            &["pyproject.toml"],
        ),
        (
            &[case, project("[build-system]\n[project.optional-dependencies]\ntest = []")],
            &format!("{pip} -e '.[test]'"),
            &["pyproject.toml"],
        ),
    ]);
}
