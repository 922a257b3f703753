#!/usr/bin/env bash
# Builds the CUDA C++ peers into OUT_DIR: map.cu becomes peer-map, and so on.
#
# CUCO_INCLUDE_DIR is the folder that holds `cuco/`: `libraft/include` in the PyPI wheel
# libraft-cu13==25.10.0. CUB, Thrust and libcu++ come with nvcc.
# NVCC_ARCH, such as sm_90, names the target; the default is the card in this machine.
set -euo pipefail

if [ $# -ne 2 ]; then
    echo "usage: $0 CUCO_INCLUDE_DIR OUT_DIR" >&2
    exit 2
fi
cuco=$1
out=$2
if [ ! -f "$cuco/cuco/static_map.cuh" ]; then
    echo "error: $cuco does not hold cuco/static_map.cuh" >&2
    exit 2
fi
mkdir -p "$out"

pids=()
for source in "$(dirname "$0")"/*.cu; do
    nvcc -std=c++17 -O3 -DNDEBUG -arch="${NVCC_ARCH:-native}" \
        --extended-lambda --expt-relaxed-constexpr -I "$cuco" -Xlinker --strip-all \
        -o "$out/peer-$(basename "$source" .cu)" "$source" &
    pids+=($!)
done

status=0
for pid in "${pids[@]}"; do
    wait "$pid" || status=1
done
exit $status
