"""Sets up .venv for the other scripts. As a program, it installs the extras that it is given."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / os.environ.get("LIBSVM_ML_VENV", ".venv")
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def prepare(extras):
    """Install the project with these extras, unless it is there already."""
    stamp, project = VENV / f"installed[{extras}]", (ROOT / "pyproject.toml").read_bytes()
    if not any(PROGRAMS.glob("pip*")):
        _must([os.environ.get("PYTHON", sys.executable), "-m", "venv", VENV])
    if not (stamp.exists() and stamp.read_bytes() == project):
        print(f"installing libsvm-ml[{extras}] into {VENV}", file=sys.stderr, flush=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "--editable"]
        _must([PROGRAMS / "python", "-m", "pip", *install, f"{ROOT}[{extras}]"])
        stamp.write_bytes(project)


def run_python(*words, cwd=None):
    """Run the environment's Python, and end with its exit status."""
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    command = [PROGRAMS / "python", *words]
    with subprocess.Popen(command, cwd=cwd, env=os.environ | {"PATH": path}) as process:
        try:
            process.wait()
        except KeyboardInterrupt:  # it has had the same signal, and may have more to say
            process.wait()
    sys.exit(process.returncode)


def _must(words):
    if status := subprocess.call(words):
        sys.exit(status)


if __name__ == "__main__":
    prepare(sys.argv[1])
