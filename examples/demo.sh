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

if ! show "$program"; then
    echo "Without a GPU, here is gridtune's search on a recorded sweep:"
    show "$gridtune" replay data/recordings/allpairs-16384.json
    exit
fi
show "$gridtune" run -- "$program"
show "$gridtune" run --mode cached -- "$program"
