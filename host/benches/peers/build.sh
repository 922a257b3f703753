#!/usr/bin/env bash
# Builds the CUDA C++ peers into OUT_DIR: map.cu becomes peer-map, and so on.
#
# CUCO_INCLUDE_DIR is `libcudf/include` in the wheel libcudf-cu13==26.4.0. It holds cuCollections
# in `cuco/`, and the CUB, Thrust and libcu++ that go with it in `rapids/`.
# NVCC_ARCH, such as sm_90, names the target; the default is the card in this machine.
set -euo pipefail

if [ $# -ne 2 ]; then
    echo "usage: $0 CUCO_INCLUDE_DIR OUT_DIR" >&2
    exit 2
fi
cuco=$1
out=$2
for header in cuco/static_map.cuh rapids/cub/cub.cuh; do
    if [ ! -f "$cuco/$header" ]; then
        echo "error: $cuco does not hold $header" >&2
        exit 2
    fi
done
mkdir -p "$out"

# Without the second macro, libcu++ asks at each atomic whether it is on a local variable, which
# none of these is. That makes some peers a fifth slower.
pids=()
for source in "$(dirname "$0")"/*.cu; do
    nvcc -std=c++17 -O3 -DNDEBUG -D_CCCL_ATOMIC_UNSAFE_AUTOMATIC_STORAGE \
        -arch="${NVCC_ARCH:-native}" --extended-lambda --expt-relaxed-constexpr \
        -I "$cuco" -I "$cuco/rapids" -Xlinker --strip-all \
        -o "$out/peer-$(basename "$source" .cu)" "$source" &
    pids+=($!)
done

status=0
for pid in "${pids[@]}"; do
    wait "$pid" || status=1
done
exit $status
