#!/usr/bin/env bash
# Runs the bundle on a GPU machine. docs/load.md says what each step shows.
#
#   run.sh              everything, in about 25 minutes on an H100 with 16 cores
#   run.sh STEP...      those steps in turn; steps joined by commas run side by side
#
#   tests        the suite on the sm_90 and the sm_75 code, and the examples' tests
#   alone        the tests that need the whole card: all its memory, or its clock
#   examples     the example programs, on real input if the bundle has data
#   sanitizers   compute-sanitizer's four tools on every kernel
#   soak         kernels that use the containers, for $SOAK_SECONDS, by default 180
#   calls        plain calls from many host threads, for as long
#   peers        builds the benchmark's peers if the bundle lacks them, as `bench` and `sweeps` do
#   bench        the benchmark, with the cases `py.*` if the bundle has the wheel
#   python       the Python package's tests, if the bundle has its wheel
#   model        the model of a distributed group-by on many GPUs
#   first        the first call of each operation, with nothing in the driver's cache
#   growth       the time of each plain call on 10^8 and on 10^9 rows
#   sweeps       the benchmark's sweeps of the map, of group_by and of joins
#
# STEP-nvvm runs the PTX from rustc_codegen_nvvm instead of that from rustc's own back end.
# It needs no Rust; `peers` needs nvcc, `examples` needs python3 if there is data, and the
# Python steps need pytest, hypothesis, pyarrow and PyTorch.
# Logs and the benchmark's JSON go to $RESULTS, by default results/ in the bundle.
set -uo pipefail

results=$(realpath -m "${RESULTS:-$(dirname "$0")/results}")
cd "$(dirname "$0")"
mkdir -p "$results"
[[ -d tests ]] || tar --extract --file programs.tar.xz || exit
export INTERWARP_REQUIRE_GPU=1
[[ -d data ]] && export INTERWARP_DATA=$PWD/data

# Other processes would take their memory, or delay them past a short deadline.
alone=(limits:: deadline)

# The suite takes one filter, so the tests that need no GPU are named instead.
gpu_suite() {
    timeout 400 tests/suite --quiet --skip={sim,sim_baseline,checked,host}:: "$@"
}

step_tests() {
    gpu_suite "${alone[@]/#/--skip=}" || return
    timeout 120 tests/group_by --quiet && timeout 120 tests/shortest-paths --quiet
}

step_alone() {
    for filter in "${alone[@]}"; do
        gpu_suite "$filter" || return
    done
}

step_examples() {
    timeout 120 bin/tour && timeout 120 bin/collatz || return
    local counts
    counts=$(timeout 120 bin/kmers <(printf '>a\nACGTACGT\n>b\nacgNacg\n') -k 3) || return
    [[ $counts == $'total,distinct,max\n8,4,4' ]] || { echo "kmers printed $counts"; return 1; }
    awk 'BEGIN { for (n = 0; n < 300000; n++) print rand(), rand(), rand() }' |
        timeout 120 bin/point-cloud - --voxel 0.01 --radius 0.03 --check >/dev/null || return
    if [[ -d data ]]; then
        timeout 300 bin/check-data bin/group_by bin/shortest-paths data
    else
        echo "skipped: the bundle was made without --data"
    fi
}

step_sanitizers() {
    ./sanitize.sh "$results/sanitizers$suffix.log"
}

step_soak() {
    local seconds=${SOAK_SECONDS:-180}
    timeout $((seconds + 120)) tests/suite --soak "$seconds"
}

step_calls() {
    local seconds=${SOAK_SECONDS:-180}
    timeout $((seconds + 120)) tests/suite --soak-calls "$seconds"
}

step_peers() {
    [[ -x peers/built/peer-map ]] || peers/build.sh peers/include peers/built
}

step_bench() {
    step_peers || return
    timeout 300 bin/cases --peers peers/built --json "$results/bench$suffix.jsonl" \
        2>>"$results/configurations.log" || return
    [[ $suffix ]] || with_wheel timeout 120 python3 python/benches/cases.py "$results/bench.jsonl"
}

# The wheel has no dependency, so unpacking it installs it.
with_wheel() {
    local wheel=(python/*.whl)
    [[ -f $wheel ]] || { echo "skipped: the bundle was made without --wheel"; return; }
    [[ -d python/site ]] || python3 -m zipfile --extract "$wheel" python/site || return
    PYTHONPATH=$PWD/python/site INTERWARP_DEVICE=cuda XLA_PYTHON_CLIENT_PREALLOCATE=false "$@"
}

step_python() {
    with_wheel timeout 400 python3 -m pytest -q -ra --tb=short python/tests
}

step_model() {
    with_wheel timeout 120 python3 python/benches/many_gpus.py
}

step_first() {
    timeout 120 bin/cases --first-calls
}

step_growth() {
    timeout 120 bin/cases --growth "$results/growth$suffix.jsonl"
}

step_sweeps() {
    step_peers || return
    for sweep in sweep-map sweep-group sweep-join; do
        timeout 300 bin/cases --peers peers/built "--$sweep" "$results/$sweep$suffix.jsonl" \
            >>"$results/configurations.log" 2>&1 || return
    done
}

# Runs one step in a shell of its own, with its name before each line.
run_step() (
    start=$SECONDS step=${1%-nvvm} suffix=${1#"${1%-nvvm}"}
    [[ $suffix ]] && export INTERWARP_PTX_DIR=$PWD/ptx-nvvm
    {
        "step_$step" && verdict=passed || verdict=FAILED
        echo "$verdict in $((SECONDS - start)) s"
        [[ $verdict == passed ]]
    } 2>&1 | sed --unbuffered "/^$/d; s/^/[$1] /" | tee --append "$results/run.log"
)

# Two suites take turns, since each keeps memory in its pool that the other would need.
if (($# == 0)) && [[ -d ptx-nvvm ]]; then
    set -- tests,examples tests-nvvm sanitizers alone alone-nvvm soak,calls,peers bench bench-nvvm first growth sweeps python model
elif (($# == 0)); then
    echo "skipped: the NVVM PTX, since the bundle was made without --nvvm-ptx"
    set -- tests,examples sanitizers alone soak,calls,peers bench first growth sweeps python model
fi
for step in ${*//,/ }; do
    declare -F "step_${step%-nvvm}" >/dev/null || { echo "error: there is no step $step" >&2; exit 2; }
    if [[ $step == *-nvvm && ! -d ptx-nvvm ]]; then
        echo "error: $step needs a bundle made with --nvvm-ptx" >&2
        exit 2
    fi
done

# The programs would fall back to the simulator; the benchmark refuses to.
bin/cases --probe || exit 1

failed=()
for group; do
    declare -A running=()
    for step in ${group//,/ }; do
        run_step "$step" &
        running[$step]=$!
    done
    for step in "${!running[@]}"; do
        wait "${running[$step]}" || failed+=("$step")
    done
done
((${#failed[@]} == 0)) || { echo "FAILED: ${failed[*]}; see $results"; exit 1; }
echo "passed in $SECONDS s: $*"
