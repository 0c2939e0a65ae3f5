# shellcheck shell=bash
# What the benchmarks that check their figures in the shell share. They end with `exit "$missed"`.

missed=0

# check LABEL EXPRESSION COMPARISON
check() {
    local verdict=ok
    # shellcheck disable=SC2034 # the benchmark reads it
    awk "BEGIN { exit !($2 $3) }" || { verdict=MISSED missed=1; }
    printf '  %-58s %8.2f  (%s) %s\n' "$1" "$(awk "BEGIN { print $2 }")" "$3" "$verdict"
}
