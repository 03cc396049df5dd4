#!/bin/bash
# check.sh ARCHIVE: installs gridtune outside the checkout, from the source archive and from a git
# clone, and builds programs against each. With a GPU they must tune; without, they must say so.
set -euo pipefail
archive=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "check.sh: line $LINENO failed; the last output was:" >&2; tail -n 30 "$work/log" >&2' ERR
set -E
cd "$work"
export GRIDTUNE_CACHE=$work/cache.db
arch=${CUDA_ARCH%%[ ,]*} arch=${arch#sm_} passed=0

quietly() { "$@" >"$work/log" 2>&1; }
build() { quietly make -C "$1" BUILD=build SANITIZE= CUDA_ARCH="$arch" "${@:2}"; }
pass() { echo "ok: $1"; passed=$((passed + 1)); }

runs_as_it_should() {
    rm -f "$GRIDTUNE_CACHE"
    if [ "$has_gpu" = yes ]; then
        quietly "$@"
        [ -s "$GRIDTUNE_CACHE" ]
    else
        if quietly "$@"; then return 1; fi
        grep -q "no usable GPU" "$work/log"
    fi
}

# The C example, with the shared library and then with the static one.
use_pkg_config() {
    local -x PKG_CONFIG_PATH=$2/lib/pkgconfig
    quietly nvcc -arch="sm_$arch" -Xcompiler -fno-exceptions,-fno-threadsafe-statics \
        -c "$1/examples/allpairs.cu"
    local compile="cc -std=c11 -Wall -Werror $1/examples/tune_once.c allpairs.o -o tune_once"
    quietly eval "$compile $(pkg-config --cflags --libs gridtune) -lm"
    readelf -d tune_once | grep 'NEEDED.*libgridtune\.so\.1\]' >/dev/null
    LD_LIBRARY_PATH=$2/lib:${LD_LIBRARY_PATH:-} runs_as_it_should ./tune_once
    quietly eval "$compile $(pkg-config --static --cflags --libs gridtune |
        sed 's/-lgridtune/-l:libgridtune.a/')"
    runs_as_it_should ./tune_once
}

use_cmake() {
    rm -rf user && mkdir user
    cp "$1/tests/install/CMakeLists.txt" "$1/examples/solver.cu" user
    quietly cmake -S user -B user/build -DCMAKE_PREFIX_PATH="$2" -DCMAKE_CUDA_ARCHITECTURES="$arch"
    quietly cmake --build user/build
    runs_as_it_should user/build/solver
}

# A program of release 1.0, with that release's headers and its line for linking.
use_release_headers() {
    quietly nvcc -std=c++17 -arch="sm_$arch" -I"$1/tests/release/1.0" "$1/tests/release/program.cu" \
        "$2/lib/libgridtune.a" -lsqlite3 -o released
    runs_as_it_should ./released
}

# A runtime of the library's own could disagree with the program's about the layout of its structs.
needs_no_runtime() {
    [ -z "$(nm -u "$1/lib/libgridtune.a" | awk '$2 ~ /^(_*cuda|cu[A-Z]|json_|_Z|__cxa_d|__gxx)/')" ]
    [ -z "$(readelf -d "$1/lib/libgridtune.so" | awk '/NEEDED.*lib(cuda|stdc|jansson)/')" ]
}

# gridtune run tunes a program on the scripted driver and then serves it, with no file of the build.
serves_a_program() {
    local tests=$work/archive/build/tests
    local -x LD_LIBRARY_PATH=$tests/driver STAND_IN_SCRIPT=$tests/scripts/scale.so
    rm -f "$GRIDTUNE_CACHE"
    quietly "$1/bin/gridtune" run -- "$tests/scale_program"
    quietly "$1/bin/gridtune" run --mode cached -- "$tests/scale_program"
    grep -q '^40 variants' "$work/log"
}

check_installation() {
    local status=0
    quietly "$2/bin/gridtune" sweep saxpy || status=$?
    case $status in 0) has_gpu=yes ;; 3) has_gpu=no ;; *) false ;; esac
    [ -s "$2/share/man/man1/gridtune.1" ]
    [ -s "$2/share/bash-completion/completions/gridtune" ]
    needs_no_runtime "$2"
    [ -z "$(nm -g --defined-only "$2/lib/libgridtune.a" | awk 'NF == 3 && $3 !~ /^gridtune_/')" ]
    use_pkg_config "$1" "$2"
    pass "a C program through pkg-config, from the $1 (GPU: $has_gpu)"
    use_cmake "$1" "$2"
    pass "a CUDA program through CMake, from the $1 (GPU: $has_gpu)"
}

mkdir archive
tar -xf "$archive" -C archive --strip-components=1
build archive install PREFIX="$work/my prefix"
check_installation archive "$work/my prefix"
build archive build/tests/scale_program build/tests/scripts/scale.so
serves_a_program "$work/my prefix"
pass "gridtune run, from the archive"
use_release_headers archive "$work/my prefix"
pass "a C++ program with release 1.0's headers (GPU: $has_gpu)"

quietly git -C archive init
quietly git -C archive add -A
quietly git -C archive -c user.name=test -c user.email=test@example.invalid commit -m "The sources"
quietly git clone "file://$work/archive" clone
build clone install PREFIX="$work/opt" DESTDIR="$work/staged"
[ ! -e opt ]
mv "staged$work/opt" opt
check_installation clone "$work/opt"

build archive uninstall PREFIX="$work/my prefix"
[ -z "$(find "my prefix" ! -type d)" ]
pass "uninstall leaves no file"

build archive deb
dpkg-deb --extract archive/build/gridtune_*.deb unpacked
serves_a_program unpacked/usr
grep -qx 'prefix=/usr' unpacked/usr/lib/pkgconfig/gridtune.pc
dpkg-deb --field archive/build/gridtune_*.deb Depends | grep 'libsqlite3.*libzstd1' >/dev/null
pass "the Debian package"

echo "$passed passed, 0 failed"
