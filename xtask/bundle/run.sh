#!/usr/bin/env bash
# Runs the bundle on a GPU machine. It needs no Rust; `bench` needs nvcc, and
# `examples` needs python3 if the bundle has data.
#
#   run.sh [--nvvm] [tests] [examples] [bench]     with no step, all three
#
# --nvvm runs the PTX from rustc_codegen_nvvm instead of the committed one.
# Logs and the benchmark's JSON go to $RESULTS, by default results/ in the bundle.
set -uo pipefail

results=$(realpath -m "${RESULTS:-$(dirname "$0")/results}")
cd "$(dirname "$0")"
mkdir -p "$results"
[[ -d tests ]] || tar --extract --file programs.tar.gz || exit
export INTERWARP_REQUIRE_GPU=1
suffix=
if [[ ${1-} == --nvvm ]]; then
    [[ -d ptx-nvvm ]] || { echo "error: the bundle was made without --nvvm-ptx" >&2; exit 2; }
    export INTERWARP_PTX_DIR=$PWD/ptx-nvvm
    suffix=-nvvm
    shift
fi

# The programs would fall back to the simulator; the benchmark refuses to.
bin/cases --probe || exit 1

step_tests() {
    timeout 300 tests/suite --quiet gpu || return
    timeout 120 tests/group_by --quiet && timeout 120 tests/shortest-paths --quiet
}

step_examples() {
    timeout 60 bin/tour || return
    local counts
    counts=$(timeout 60 bin/kmers <(printf '>a\nACGTACGT\n>b\nacgNacg\n') -k 3) || return
    [[ $counts == $'total,distinct,max\n8,4,4' ]] || { echo "kmers printed $counts"; return 1; }
    if [[ -d data ]]; then
        timeout 300 bin/check-data bin/group_by bin/shortest-paths data
    else
        echo "skipped: the bundle was made without --data"
    fi
}

step_bench() {
    [[ -x peers/built/peer-map ]] || peers/build.sh peers/include peers/built || return
    timeout 300 bin/cases --peers peers/built --json "$results/bench$suffix.jsonl" \
        2>>"$results/configurations.log"
}

(($#)) || set -- tests examples bench
for step; do
    declare -F "step_$step" >/dev/null || { echo "error: there is no step $step" >&2; exit 2; }
done
failed=()
for step; do
    echo "== $step$suffix"
    "step_$step" 2>&1 | tee -a "$results/run.log" || failed+=("$step")
done
((${#failed[@]} == 0)) || { echo "FAILED: ${failed[*]}; see $results"; exit 1; }
echo "passed: $*"
