#!/bin/bash
# tidy.sh FOLDER FILE FLAG...: runs clang-tidy on the file, unless FOLDER records a pass with the
# same clang-tidy, checks and flags, and the same text in the file and in all that it includes.
set -euo pipefail
folder=$1 file=$2 flags=("${@:3}")

inputs=$(cc -M -MT '' "${flags[@]}" "$file" | tr -d ':\\')
key=$({ clang-tidy --version; echo "${flags[*]}"; sha256sum "$0" .clang-tidy $inputs; } | sha256sum)
passed=$folder/${key%% *}
[ ! -e "$passed" ] || exit 0

# Huge pages for malloc save the analyser a tenth of its time.
export GLIBC_TUNABLES=glibc.malloc.hugetlb=1
findings=$(clang-tidy --quiet "$file" -- "${flags[@]}" 2>&1) || { echo "$findings"; exit 1; }
mkdir -p "$folder"
touch "$passed"
