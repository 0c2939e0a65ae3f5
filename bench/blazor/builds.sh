# shellcheck shell=bash
# Publishes builds of an app, and compares them in Chromium. Source it after common.sh.
# BLOCKPIPE_BENCH_FOLDER names a folder that keeps the builds; those that are in it already are not
# made again.

# shellcheck source=scripts/browser-apps.sh
. "$ROOT/scripts/browser-apps.sh"

missed=()

bash "$ROOT/scripts/peers/browsers.sh"
need_browser_package
need_packages brotli
export NODE_PATH=$DEPS/playwright/node_modules
work=$(realpath "${BLOCKPIPE_BENCH_FOLDER:-$(mktemp -d)}")
[ -n "${BLOCKPIPE_BENCH_FOLDER-}" ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
cd "$work" || exit
rm -f ratios.txt

drive() {
    node "$ROOT/bench/blazor/drive.cjs" "$@"
}

# publish DOTNET SOURCE NAME [OPTION]...
publish() {
    [ ! -d "$3/out/wwwroot" ] || return 0
    say "building $3"
    copy_app "$ROOT/$2" "$3"
    [[ $* != *-p:Blockpipe=* ]] ||
        quietly dotnet add "$3" package Blockpipe.Browser --version '*' --no-restore
    quietly "$1" publish "$3" -o "$3/out" --disable-build-servers -p:CompressionEnabled=false "${@:4}"
}

# packed_size PACKER FILE...
packed_size() {
    local file
    for file in "${@:2}"; do
        "$1" -9 <"$file"
    done | wc -c
}

# table NAME...: the first is the baseline.
table() {
    local name files
    drive time "${@/%//out/wwwroot}" >times.txt
    for name in "$@"; do
        files=$name/out/wwwroot/_framework
        echo "$name" "$(packed_size gzip "$files"/dotnet.native*.wasm)" \
            "$(packed_size brotli "$files"/dotnet.native*.wasm)" "$(packed_size gzip "$files"/*.wasm)"
    done | paste - times.txt | awk '
        NR == 1 {
            runtime = $2; all = $4; time = $5
            printf "%-22s %16s %18s %10s %18s\n", "", "a round", "runtime, gzip", "Brotli", "all .wasm, gzip"
        }
        {
            printf "%-22s %7.2f ms %5.2f %9.2f MB %5.2f %7.2f MB %9.2f MB %5.2f\n", $1, $5, $5 / time,
                $2 / 1e6, $2 / runtime, $3 / 1e6, $4 / 1e6, $4 / all
            print $1 "-time", $5 / time >>"ratios.txt"
            print $1 "-runtime", $2 / runtime >>"ratios.txt"
        }'
}

ratio() {
    awk -v name="$1" '$1 == name { print $2 }' ratios.txt
}

# at_most NAME CEILING
at_most() {
    awk -v value="$(ratio "$1")" -v ceiling="$2" 'BEGIN { exit !(value > 0 && value <= ceiling) }' ||
        missed+=("$1 is $(ratio "$1"), over $2")
}

fail_if_missed() {
    [ ${#missed[@]} -eq 0 ] || fail "$(printf '%s; ' "${missed[@]}")see the tables"
}
