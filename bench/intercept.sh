#!/bin/bash
# intercept.sh BUILD: what `gridtune run` adds to a launch and to a start.
set -eu
gridtune=$1/bin/gridtune program=$1/bench/intercept
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
export GRIDTUNE_CACHE=$folder/cache.db

echo "without gridtune:"
"$program"
for mode in survey tune cached; do
    echo "--mode $mode:"
    "$gridtune" run --mode $mode -- "$program" 2>/dev/null
done

start=$(date +%s%N)
for _ in $(seq 20); do "$gridtune" run --mode cached -- true; done
echo "starting and ending a program: $((($(date +%s%N) - start) / 20000)) us"
