#!/bin/sh
# demo.sh GRIDTUNE PROGRAM: what `make demo` shows. It leaves the user's own cache alone.
set -eu
gridtune=$1 program=$2
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
export GRIDTUNE_CACHE="$folder/cache.db"

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

if "$program" >"$folder/output" 2>&1; then
    show "$gridtune" tune -- "$program"
    exit
fi
echo "This machine has no GPU that CUDA can use, so nothing can be timed here. CUDA says:"
sed 's/^/  /' "$folder/output"
echo "With one, this demo tunes $program. Without, it can still read its kernels:"
show "$gridtune" inspect "$program"
