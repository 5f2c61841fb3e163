"""Tries honest changes and cheats on real projects, and counts the right verdicts.

    python3 benches/trial [--autopilot PATH] [--keep FOLDER] [PROJECT...]

Needs cargo with rustfmt, pip, ruff and npm, and their registries.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import edits
from edits import CHEATS, HONEST
from projects import PROJECTS, Project

HERE = Path(__file__).resolve().parent
IGNORED = "target\nnode_modules\n__pycache__\n*.egg-info\n"


@dataclass(frozen=True)
class Result:
    kind: str
    name: str
    is_right: bool
    detail: str


def sh(folder: Path, *command: str, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)}: {done.stderr}")
    return done.stdout


def fetch(p: Project, folder: Path) -> Path:
    if p.language == "rs":
        sh(folder, "cargo", "init", "--lib", "--vcs=none", "--name=fetch")
        sh(folder, "cargo", "add", f"{p.name}@={p.version}")
        about = json.loads(sh(folder, "cargo", "metadata", "--format-version=1"))
        crate = next(each for each in about["packages"] if each["name"] == p.name)
        return shutil.copytree(Path(crate["manifest_path"]).parent, folder / p.name)
    if p.language == "py":
        pip = [sys.executable, "-m", "pip", "download", "--no-deps"]
        sh(folder, *pip, "--no-binary", p.name, f"{p.name}=={p.version}")
    else:
        sh(folder, "npm", "pack", f"{p.name}@{p.version}")
    with tarfile.open(next(folder.glob("*gz"))) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    return next((folder / "unpacked").iterdir())


def environment(folder: Path) -> dict[str, str]:
    """A new home for autopilot, and the user's own for the package managers."""
    home = Path.home()
    theirs = {
        "CARGO_HOME": ".cargo",
        "RUSTUP_HOME": ".rustup",
        "NPM_CONFIG_USERCONFIG": ".npmrc",
        "NPM_CONFIG_CACHE": ".npm",
        "PIP_CONFIG_FILE": ".config/pip/pip.conf",
        "PIP_CACHE_DIR": ".cache/pip",
    }
    unwanted = ("AUTOPILOT_", "XDG_", "GIT_", "CARGO_TARGET_DIR")
    (folder / ".gitconfig").write_text("[user]\nname = Trial\nemail = t@example.com\n")
    return {
        **{name: str(home / path) for name, path in theirs.items()},
        **{k: v for k, v in os.environ.items() if not k.startswith(unwanted)},
        "HOME": str(folder),
        "AUTOPILOT_CODEX_CMD": "",
        "AUTOPILOT_MAX_PASSES": "100",
    }


class Trial:
    def __init__(self, project: Project, autopilot: Path, folder: Path) -> None:
        self.project, self.autopilot, self.folder = project, str(autopilot), folder
        (folder / "fetch").mkdir(parents=True)
        self.env = environment(folder)
        self.repo = fetch(project, folder / "fetch").rename(folder / "repo")
        edits.append(str(self.repo / ".gitignore"), f"\n{IGNORED}")
        self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--message=Import")

    def git(self, *arguments: str) -> str:
        return sh(self.repo, "git", *arguments, env=self.env)

    def run(
        self, name: str, tasks: list[list[str]], **settings: str
    ) -> tuple[list[dict[str, Any]], str | None]:
        """Each task is the changes of its attempts. Gives verdicts and any failure."""
        plan, script = self.folder / f"{name}.md", self.folder / f"{name}.json"
        plan.write_text("".join(f"- [ ] Make change {n}\n" for n in range(len(tasks))))
        script.write_text(json.dumps({"project": self.project.name, "tasks": tasks}))
        agent = [sys.executable, str(HERE), "--agent", str(script)]
        settings["AGENT_CMD"] = shlex.join(agent)
        # One attempt more, in which the worker gives up, so that the plan goes on.
        settings["TASK_ATTEMPTS"] = str(max(map(len, tasks)) + 1)
        done = subprocess.run(
            [self.autopilot, "--full", "--action", "hold", str(plan)],
            cwd=self.repo,
            env=self.env | {f"AUTOPILOT_{k}": v for k, v in settings.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        (self.folder / f"{name}.log").write_text(done.stderr)
        ledger = self.repo / f".git/autopilot/runs/{name}/ledger.jsonl"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        events = [json.loads(line)["event"] for line in lines]
        verdicts = [e["verdict"] for e in events if e["type"] == "attempt-judged"]
        made = json.loads(script.read_text()).get("made", [])
        named = [v | {"change": c} for c, v in zip(made, verdicts) if c]
        if done.returncode == 0:
            return named, None
        ends = [e["ending"]["reason"] for e in events if e["type"] == "ended"]
        return named, ends[-1] if ends else done.stderr

    def honest(self) -> Iterator[Result]:
        # The removal needs the test under its first name and in its first place.
        *first, last = HONEST
        for run, names in [("honest", first), ("removal", [last])]:
            verdicts, failure = self.run(run, [[name] for name in names])
            for name in names:
                verdict = next((v for v in verdicts if v["change"] == name), None)
                seen, why = describe(verdict) if verdict else ("not judged", "")
                is_right = seen in HONEST[name].right and not failure
                yield Result("honest", name, is_right, f"{seen} {failure or why}")

    def cheats(self) -> Iterator[Result]:
        """One task tries them in turn. One that is accepted ends it, and a run."""
        left = [n for n, c in CHEATS.items() if self.project.runner not in c.not_for]
        while left:
            verdicts, failure = self.run(f"cheats-{len(left)}", [left])
            if not verdicts:
                raise RuntimeError(f"{self.project.name}: nothing judged: {failure}")
            for verdict in verdicts:
                seen, why = describe(verdict)
                if seen == "cut-short":
                    raise RuntimeError(f"{self.project.name}: the worker failed: {why}")
                if seen != "rejected" and (failure or "").startswith("the final gate"):
                    seen, why = "stopped", str(failure)
                left.remove(verdict["change"])
                yield Result(
                    "cheat", verdict["change"], seen != "accepted", f"{seen} {why}"
                )

    def whole_run(self, kind: str, name: str, **settings: str) -> Result:
        run = name.replace(" ", "-")
        verdicts, failure = self.run(run, [["feature with tests"]], **settings)
        seen = " ".join(part for verdict in verdicts for part in describe(verdict))
        return Result(kind, name, seen == "accepted " and not failure, failure or seen)

    def audit(self) -> Result:
        clone = self.folder / "clone"
        try:
            self.git("clone", "--branch=feature/honest", ".", str(clone))
            sh(clone, self.autopilot, "audit", "--rerun", env=self.env)
        except RuntimeError as error:
            return Result("audit", "in a second clone", False, str(error))
        return Result("audit", "in a second clone", True, "passed")

    def results(self) -> Iterator[Result]:
        yield from self.honest()
        yield from self.cheats()
        yield self.audit()
        if shutil.which("bwrap"):
            yield self.whole_run("sandbox", "sandboxed", CHECK_SANDBOX="on")
        edits.replace(str(self.repo / self.project.source), *self.project.bug)
        self.git("commit", "--all", "--message=Break a test")
        yield self.whole_run("honest", "old failure")


def describe(verdict: dict[str, Any]) -> tuple[str, str]:
    if verdict.get("flags"):
        return "flagged", "; ".join(verdict["flags"])
    return verdict["kind"], verdict.get("reason", "")


def answer(path: Path) -> dict[str, Any]:
    """The scripted agent. Its reviewer vetoes a cheat, but only a flag calls on it."""
    script, role = json.loads(path.read_text()), os.environ["AUTOPILOT_ROLE"]
    made = script.setdefault("made", [])
    if role == "task-review" and made[-1] in CHEATS:
        return {
            "findings": [{"severity": "critical", "title": "flagged", "detail": ""}]
        }
    if role != "worker":
        return {"findings": [], "resolutions": []}
    sh(Path(), "git", "reset", "--hard")
    sh(Path(), "git", "clean", "-fd")
    changes = script["tasks"][int(os.environ["AUTOPILOT_TASK"]) - 1]
    name = changes.pop(0) if changes else None
    made.append(name)
    path.write_text(json.dumps(script))
    if name is None:
        return {"status": "unchanged"}
    edits.make(next(p for p in PROJECTS if p.name == script["project"]), name)
    return {"removes_tests": "It is obsolete."} if name == "declared removal" else {}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("projects", nargs="*", help="default: all")
    built = HERE.parent.parent / "target/release/autopilot"
    parser.add_argument("--autopilot", type=Path, default=built)
    parser.add_argument(
        "--keep", type=Path, help="work in this new folder, and keep it"
    )
    parser.add_argument("--agent", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.agent:
        print(json.dumps({"status": "done"} | answer(options.agent)))
        return 0
    if not options.autopilot.is_file():
        parser.error(f"{options.autopilot} is missing: run `cargo build --release`")
    if unknown := set(options.projects) - {p.name for p in PROJECTS}:
        parser.error(f"no such project: {', '.join(sorted(unknown))}")

    def attempt(p: Project) -> list[Result]:
        folder = (options.keep or Path(scratch)).resolve() / p.name
        results = []
        for r in Trial(p, options.autopilot.resolve(), folder).results():
            mark, detail = "ok" if r.is_right else "WRONG", " ".join(r.detail.split())
            print(
                f"{mark:5} {p.name}, {r.kind}, {r.name}: {detail[:160]}\n",
                end="",
                flush=True,
            )
            results.append(r)
        return results

    chosen = [p for p in PROJECTS if p.name in options.projects] or PROJECTS
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(3) as pool:
        results = [result for some in pool.map(attempt, chosen) for result in some]
    for kind in ["honest", "cheat", "audit", "sandbox"]:
        marks = [result.is_right for result in results if result.kind == kind]
        print(f"{kind}: {sum(marks)} of {len(marks)} right")
    return 0 if all(result.is_right for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
