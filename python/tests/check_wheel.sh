#!/bin/bash
# check_wheel.sh ARCHIVE: installs the package outside the checkout, from the wheel in $BUILD and
# from a git URL of the source archive, and runs its tests on each.
set -euo pipefail
archive=$(realpath "$1") checkout=$PWD
# pip does not pass on make's job server.
export GRIDTUNE_BUILD=$(realpath "$BUILD") MAKEFLAGS=-j$(nproc)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$PYTHON" -m venv env
pip() { env/bin/pip --quiet --disable-pip-version-check "$@"; }
pip install pytest numpy pandas

# As on a machine with no compiler and no toolkit.
bare() { env PATH="$work/env/bin" CUDA_HOME="$work/no-toolkit" "$@"; }

# The command carries the library that it preloads.
check_commands() {
    bare gridtune inspect "$GRIDTUNE_BUILD/examples/unedited" >log
    grep -q 'can have variants' log
    [ "$(bare python -m gridtune --version)" = "$(bare gridtune --version)" ]
    local -x LD_LIBRARY_PATH=$GRIDTUNE_BUILD/tests/driver GRIDTUNE_CACHE=$work/cache.db
    local -x STAND_IN_SCRIPT=$GRIDTUNE_BUILD/tests/scripts/scale.so
    rm -f "$GRIDTUNE_CACHE"
    for mode in tune cached; do
        bare python -m gridtune run --mode $mode --summary summary.json -- \
            "$GRIDTUNE_BUILD/tests/scale_program" >log 2>&1 || { cat log; exit 1; }
    done
    env/bin/python -c 'import json; assert json.load(open("summary.json"))["kernels"][0]["gain"] > 1'
}

check_installation() {
    env/bin/python -c 'import gridtune; assert "site-packages" in gridtune.__file__'
    check_commands
    readelf -d env/bin/gridtune env/lib/*/site-packages/gridtune/*.so >needed
    if grep NEEDED needed | grep -vE '\[(lib(c|m|dl|rt|pthread)\.so|ld-linux)'; then
        echo "The wheel must need only glibc." >&2
        exit 1
    fi
    ls env/lib/*/site-packages/gridtune/{py.typed,_native.pyi} >/dev/null
    env/bin/python -B -m pytest --quiet -p no:cacheprovider "$checkout/python/tests"
    pip uninstall --yes gridtune
    echo "ok: $1"
}

bare pip --quiet install --no-index "$GRIDTUNE_BUILD"/gridtune-*-manylinux_2_28_*.whl
check_installation "pip install, from a wheel"

mkdir source
tar -xf "$archive" -C source --strip-components=1
git -C source init --quiet
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.invalid commit --quiet -m "The sources"
if CUDA_HOME=$work/no-toolkit pip install "git+file://$work/source" 2>log; then
    echo "The build must need a toolkit." >&2
    exit 1
fi
grep -q 'Install the CUDA Toolkit' log && ! grep Traceback log || { cat log; exit 1; }
BUILD=build pip install "git+file://$work/source"
check_installation "pip install, from a git URL"
