#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS [NAME]...]
# Runs libFuzzer targets under ASan and UBSan. Corpora, logs and findings stay in build-fuzz/NAME.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$ROOT"

seconds=${1-600}
names=("${@:2}")
[ ${#names[@]} -gt 0 ] || mapfile -t names < <(basename -s .c tests/fuzz/*.c)

need_packages clang
need_packages "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev"
quietly cmake -S . -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang \
    -DBLOCKPIPE_SANITIZE=address,undefined,fuzzer-no-link
quietly cmake --build build-fuzz -j "$(nproc)" --target "${names[@]/#/fuzz.}"

fuzz() {
    local name=$1 folder=$ROOT/build-fuzz/$1
    mkdir -p "$folder/corpus" "$folder/tmp"
    (cd "$folder/corpus" && TMPDIR=$folder/tmp quietly bash "$ROOT/tests/fuzz/$name.sh") || return
    if ! (cd "$folder" && TMPDIR=$folder/tmp "../tests/bin/fuzz.$name" corpus -timeout=30 \
        -max_total_time="$seconds" -max_len=65536 -malloc_limit_mb=512 -print_final_stats=1 \
        -close_fd_mask=1 >log 2>&1); then
        tail -n 60 "$folder/log"
        return 1
    fi
    printf '%-16s %s, %s edges, no finding\n' "$name" "$(grep '^Done' "$folder/log")" \
        "$(sed -n 's/.*DONE *cov: \([0-9]*\).*/\1/p' "$folder/log")"
}

status=0
for name in "${names[@]}"; do
    fuzz "$name" || status=1
done
exit "$status"
