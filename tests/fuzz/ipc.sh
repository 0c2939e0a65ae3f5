#!/usr/bin/env bash
# Writes one message of each kind, and some texts. Bytes are put together as \xNN escapes.
set -euo pipefail

# number VALUE SIZE
number() {
    local index
    for ((index = 0; index < $2; index++)); do
        printf '\\x%02x' $((($1 >> 8 * index) & 255))
    done
}

string() {
    local index
    number $((${#1} + 1)) 4
    for ((index = 0; index < ${#1}; index++)); do
        printf '\\x%02x\\x00' "'${1:index:1}"
    done
    number 0 2
}

# message SET ID PAYLOAD
message() {
    printf '%b' "DOTNET_IPC_V1\\x00$(number $((20 + ${#3} / 4)) 2)\\x$1\\x$2\\x00\\x00$3"
}

provider() {
    printf '%s' "$(number 255 8)$(number 5 4)$(string "$1")$(string "$2")"
}

start=$(number 256 4)$(number 1 4)
records=$(provider Blockpipe 'interval=1ms;counts=blocks;filter="a;b";filter=*')
meters=$(provider System.Diagnostics.Metrics 'SessionId=A;Metrics=System.Runtime;RefreshInterval=1')
samples=$(provider Microsoft-DotNETCore-SampleProfiler '')
message 02 02 "$start$(number 1 4)$meters" >collect-1
message 02 03 "$start$(number 1 1)$(number 2 4)$samples$records" >collect-2
message 02 06 "$(number 0 4)$start$(number 1 8)$(number 1 1)$(number 1 4)$records$(number 1 1)$(
    number 1 4
)$(number 2 4)" >collect-5
message ff 00 "$(number 1 4)$(number 42 8)$(number 0 8)$(number 0 8)$(
    for text in 'lua a.lua' Linux x64 a 5.4 blockpipe:Lua; do string "$text"; done
)" >process-info
printf 'ADVR_V1\0%026d' 0 >advertisement
printf 'Blockpipe:0x1:Verbose:interval=10us;filter="a,b",System.Runtime:*:4:A=1' >providers
printf 'ws://[::1]:80/diagnostics?token=a' >address
printf 'dotnet-diagnostic-dsrouter-1-2-socket' >endpoint
