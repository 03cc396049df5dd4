#!/bin/bash
# check_wheel.sh ARCHIVE: installs the package outside the checkout, from a wheel and from a git URL
# of the source archive, and runs its tests on each. The wheel is built under $BUILD.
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

# The command carries the library that it preloads, which has its own copy of SQLite.
check_run() {
    local -x LD_LIBRARY_PATH=$GRIDTUNE_BUILD/tests/driver GRIDTUNE_CACHE=$work/cache.db
    local -x STAND_IN_SCRIPT=$GRIDTUNE_BUILD/tests/scripts/scale.so
    rm -f "$GRIDTUNE_CACHE"
    for mode in tune cached; do
        env/bin/gridtune run --mode $mode --summary summary.json -- \
            "$GRIDTUNE_BUILD/tests/scale_program" >log 2>&1 || { cat log; exit 1; }
    done
    env/bin/python -c 'import json; assert json.load(open("summary.json"))["kernels"][0]["gain"] > 1'
}

check_installation() {
    env/bin/python -c 'import gridtune; assert "site-packages" in gridtune.__file__'
    check_run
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

BUILD=$GRIDTUNE_BUILD/pip pip wheel --wheel-dir wheels "$checkout"
pip install --no-index wheels/gridtune-*.whl
check_installation "pip install, from a wheel"

mkdir source
tar -xf "$archive" -C source --strip-components=1
git -C source init --quiet
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.invalid commit --quiet -m "The sources"
BUILD=build pip install "git+file://$work/source"
check_installation "pip install, from a git URL"
