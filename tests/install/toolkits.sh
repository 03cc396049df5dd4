#!/bin/bash
# What make would run with toolkits of other ages and layouts, and what `make setup` would install
# on a bare machine. nvcc and apt-get are scripts that this one writes.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset MAKEFLAGS MAKELEVEL NVCC CUDA_HOME CUDA_ARCH CC CXX CFLAGS CPPFLAGS LDFLAGS NVCCFLAGS
passed=0

# plan_with RELEASE ARCHITECTURES INCLUDES LIBRARIES [ARGUMENT...]: sets $output.
plan_with() {
    cat >"$work/nvcc" <<NVCC
#!/bin/sh
case \$1 in
--version) echo 'Cuda compilation tools, release $1, V$1.1' ;;
--list-gpu-code) printf 'sm_%s\n' $2 ;;
--dryrun) printf '#\$ %s\n' 'INCLUDES=$3' 'SYSTEM_INCLUDES="-I/unwanted"' 'LIBRARIES=  $4' >&2 ;;
esac
NVCC
    chmod +x "$work/nvcc"
    output=$(make --dry-run BUILD="$work/build" NVCC="$work/nvcc" "${@:5}" 2>&1) || true
}

fail() { echo "toolkits.sh:${BASH_LINENO[1]}: $1: ${output:0:2000}" >&2; exit 1; }
has() { [[ $output == *"$1"* ]] || fail "'$1' is missing from"; passed=$((passed + 1)); }
lacks() { [[ $output != *"$1"* ]] || fail "'$1' is in"; passed=$((passed + 1)); }

for release in 9.2 11.8 12.0; do
    plan_with $release "60 70" "" ""
    has "CUDA $release, and gridtune needs 12.1 or later"
    lacks $'\n'
done

# Debian: the compiler's own folders. -isystem /usr/include would break #include_next.
plan_with 12.4 "50 60 70 75 80 90" "" "-L/usr/lib/triplet/stubs -L/usr/lib/triplet"
lacks -isystem
lacks stubs
has " -L/usr/lib/triplet -lcudart_static"
has "code=sm_60 -gencode arch=compute_60,code=compute_60 -gencode arch=compute_70,code=sm_70"
lacks sm_50
lacks sm_100

# The HPC SDK: several folders, away from the nvcc that is on PATH.
plan_with 12.10 "60 90" '"-I/sdk/cuda/bin/../targets/t/include" -I/sdk/math_libs/include' \
    '"-L/sdk/cuda/targets/t/lib/stubs" "-L/sdk/cuda/targets/t/lib"' install DESTDIR="$work/root"
has "-isystem /sdk/cuda/targets/t/include -isystem /sdk/math_libs/include"
has "@CUDA_CFLAGS@|-I/sdk/cuda/targets/t/include -I/sdk/math_libs/include|"
has "@CUDA_LIBS@|-L/sdk/cuda/targets/t/lib -lcudart_static"
lacks unwanted

plan_with 13.0 "75 90 120" "" "" CUDA_ARCH=90
lacks arch=compute_75,
has "-code=sm_75 -code=sm_90 -code=sm_120 -code=compute_75"

mkdir "$work/bare"
ln -s "$(command -v env)" "$(command -v sort)" "$work/bare"
printf '#!/bin/sh\necho 0\n' >"$work/bare/id"
printf '#!/bin/sh\n' >"$work/bare/apt-get"
chmod +x "$work/bare/id" "$work/bare/apt-get"
set_up_for() { output=$(PATH=$work/bare CC=cc packaging/setup.sh setup "$@" 2>/dev/null) || true; }

set_up_for demo
has libsqlite3-dev
for package in chromium openmpi clang cmake check; do lacks $package; done
set_up_for check
has chromium
lacks openmpi
set_up_for check-mpi
has openmpi
lacks chromium

echo "toolkits: $passed passed, 0 failed"
