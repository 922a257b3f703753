#!/usr/bin/env bash
# sanitize.sh LOG: runs each kernel of the bundle, on both targets, under each of
# compute-sanitizer's tools. All that the tools and the programs print goes to LOG.
#
# It fails if a program does, if a tool prints a line that tolerated.txt lacks, or
# if a tool missed a kernel that exempt.txt lacks.
set -uo pipefail
export LC_ALL=C INTERWARP_WORKLOAD=1

log=$(realpath -m "$1")
cd "$(dirname "$0")"
work=$(mktemp --directory)
trap 'rm -r "$work"' EXIT
tools=(memcheck racecheck synccheck initcheck)
declare -A variants=([sm_90]=gpu [sm_75]=gpu_baseline)

# The example programs have no switch for the target, so they get one PTX under both names.
for crate in "${INTERWARP_PTX_DIR:-$PWD/ptx}"/*; do
    mkdir -p "$work/sm_90" "$work/sm_75/${crate##*/}"
    ln -s "$crate" "$work/sm_90/"
    for target in "${!variants[@]}"; do
        ln -s "$crate/sm_75.ptx" "$work/sm_75/${crate##*/}/$target.ptx"
    done
done
awk 'BEGIN { for (n = 0; n < 3000; n++) print n % 300, n * n % 301, n % 7 }' >"$work/graph.txt"
awk 'BEGIN { print ">a"; for (n = 0; n < 3000; n++) printf "%s", substr("ACGT", n * n % 97 % 4 + 1, 1) }' \
    >"$work/genome.fa"
awk 'BEGIN { for (n = 0; n < 3000; n++) print rand(), rand(), rand() }' >"$work/cloud.xyz"

# under NAME PROGRAM...: runs it under $tool, as a part of the run on $target.
under() {
    local start=$SECONDS run=$work/$tool.$target name=$1
    shift
    INTERWARP_LAUNCH_LOG=$run.launched timeout 400 compute-sanitizer --tool "$tool" \
        --log-file "$run.$name.report" --print-limit 10000 --show-backtrace no \
        --max-connections 64 "${options[@]}" "$@" >"$run.$name.output" 2>&1
    # The tool ends with the program's status, whatever it has found.
    local status=$?
    echo "it ended with status $status after $((SECONDS - start)) s" >>"$run.$name.output"
    ((status == 0)) && grep --quiet 'SUMMARY' "$run.$name.report" || echo "$name" >>"$run.failed"
}

for tool in "${tools[@]}"; do
    options=()
    [[ $tool == memcheck ]] && options=(--leak-check full --padding 256)
    for target in "${!variants[@]}"; do
        : >"$work/$tool.$target.launched"
        suite=(tests/suite --test-threads 1) variant=${variants[$target]}
        under primitives "${suite[@]}" "$variant::" --skip="$variant"::{workload,keys,queue,map,scheduler,soak}:: &
        under keys "${suite[@]}" "$variant::keys::" &
        under bulk "${suite[@]}" "$variant::workload::" &
        {
            for topic in queue map scheduler soak; do
                under "$topic" "${suite[@]}" "$variant::$topic::"
            done
            export INTERWARP_PTX_DIR=$work/$target
            under kmers bin/kmers "$work/genome.fa" -k 5
            under paths bin/shortest-paths "$work/graph.txt" --source 0 --weighted
            under cloud bin/point-cloud "$work/cloud.xyz" --voxel 0.1 --radius 0.2
            under collatz bin/collatz
        } &
    done
done
wait
tail --lines +1 "$work"/*.{output,report} | sed "s|$work/||" >"$log"

for crate in ptx/*; do
    sed -n "s/.*\.entry \([A-Za-z0-9_]*\).*/${crate##*/} \1/p" "$crate/sm_75.ptx"
done | grep --invert-match --line-regexp --fixed-strings --file exempt.txt | sort >"$work/due"

status=0
for tool in "${tools[@]}"; do
    for target in "${!variants[@]}"; do
        run=$work/$tool.$target
        sort --unique "$run.launched" | comm -13 - "$work/due" >"$run.missed"
        sed -E "s/^=+ */$tool: /" "$run".*.report | grep --invert-match -E ': ($|COMPUTE-SANITIZER$|[A-Z]+ SUMMARY)' >"$run.lines"
        grep --invert-match -E --file <(grep '^^' tolerated.txt) "$run.lines" >"$run.findings"
        due=$(wc -l <"$work/due") findings=$(wc -l <"$run.findings")
        echo "$tool on $target: $((due - $(wc -l <"$run.missed"))) of $due kernels;" \
            "$findings lines of findings, and $(($(wc -l <"$run.lines") - findings)) tolerated"
        for fault in failed missed findings; do
            [[ -s $run.$fault ]] || continue
            head --lines 8 "$run.$fault" | sed "s/^/    $fault: /"
            status=1
        done
    done
done
exit $status
