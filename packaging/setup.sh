#!/bin/sh
# setup.sh [TARGET...]: installs, with apt, what building gridtune and the named make targets need
# and the machine lacks, and ccache if that is named. What it cannot install it names. It fails
# only if gridtune cannot be built.
set -u
CC=${CC:-cc} CXX=${CXX:-c++}

has() { command -v "$1" >/dev/null; }
has_library() { pkg-config --exists "$1" 2>/dev/null; }
has_header() { echo "#include <$1>" | $CC -E - >/dev/null 2>&1; }
has_shared() { [ -e "$($CC -print-file-name="$1" 2>/dev/null)" ]; }
has_browser() { has chromium || has chromium-browser || has google-chrome; }
has_fuzzer() { ls "$(clang --print-runtime-dir 2>/dev/null)"/libclang_rt.fuzzer* >/dev/null 2>&1; }

missing_to_build() {
    has "${CC%% *}" && has_header stdio.h || echo gcc libc6-dev
    has "${CXX%% *}" || echo g++
    has objcopy || echo binutils
    has_header sqlite3.h || echo libsqlite3-dev
    has_header jansson.h || echo libjansson-dev
    has_header xxhash.h || echo libxxhash-dev
}

# A target can match several groups.
missing_for_target() {
    # gridtune loads these to read compressed device code.
    has_shared libzstd.so.1 || echo libzstd1
    has_shared liblz4.so.1 || echo liblz4-1
    case $1 in check* | run-* | *test-programs)
        has pkg-config || echo pkg-config
        has_library check || echo check
    esac
    case $1 in check | check-sanitizers | check-oldest | check-abi | abi | lint*)
        has python3 || echo python3
    esac
    case $1 in check | check-sanitizers | check-oldest | run-report)
        has_browser || echo chromium
    esac
    case $1 in check-mpi | lint | lint-c)
        has pkg-config || echo pkg-config
        has mpirun || echo openmpi-bin
        has_library mpi-c || echo libopenmpi-dev
    esac
    case $1 in ccache)
        has ccache || echo ccache
    esac
    case $1 in check-fuzz)
        has clang || echo clang
        has_fuzzer || echo libclang-rt-dev
    esac
    case $1 in python | wheel | check-python* | check-wheel | lint | lint-c)
        has python3-config || echo python3-dev
        python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
        has git || echo git
    esac
    case $1 in check-install)
        has cmake || echo cmake
        has git || echo git
    esac
    case $1 in check-install | deb)
        has dpkg-shlibdeps || echo dpkg-dev
    esac
    case $1 in lint | lint-c | lint-format | lint-python | format)
        has_library check || echo check
        has clang-format || echo clang-format
        has clang-tidy || echo clang-tidy
        python3 -c 'import ensurepip' 2>/dev/null || echo python3-venv
    esac
}

missing_for_targets() {
    for target in "$@"; do missing_for_target "$target"; done | sort -u
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; elif has sudo; then sudo "$@"; else return 1; fi
}

apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" \
        >/dev/null
}

packages=$(missing_to_build; missing_for_targets "$@")
if [ -n "$packages" ] && has apt-get && as_root apt-get update -qq; then
    echo setup: installing $packages
    # One by one if need be, so that a package this release lacks does not hold up the rest.
    apt_install $packages || for package in $packages; do apt_install "$package"; done
fi

for_targets=$(missing_for_targets "$@") for_build=$(missing_to_build)
[ -z "$for_targets" ] ||
    echo "setup: could not install these, which some targets need:" $for_targets >&2
[ -z "$for_build" ] && exit 0
echo "setup: could not install these, which the build needs:" $for_build >&2
exit 1
