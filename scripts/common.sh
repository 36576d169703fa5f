# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: where things are.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$(readlink -m "${HPROF_BUILD:-$root/build}")
export HPROF_BUILD=$build

# The distribution's Python has the modules that apt installs; the first one on PATH may not.
python=/usr/bin/python3
[[ -x $python ]] || python=python3

# Sets $scratch to a folder that is removed when the script ends.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}
