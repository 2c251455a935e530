# Sourced by the other scripts: `prepare EXTRAS` installs the project into .venv and activates it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

prepare() {
    local venv=$root/.venv
    local stamp=$venv/installed$1
    [ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
    export PATH=$venv/bin:$PATH
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        echo "installing libsvm-ml$1 into $venv" >&2
        pip install --quiet --disable-pip-version-check --editable "$root$1"
        cp "$root/pyproject.toml" "$stamp"
    fi
}
