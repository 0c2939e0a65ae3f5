#!/usr/bin/env bash
# A list of three block counts, by itself and as the only chunk of a method.
set -euo pipefail

printf '\x0c\x80\x82\x02\x8f\x6a\x02\x08\xb8\x4d\x02\x04\x7f\x04\xbf\x7f' >records
{
    printf '\0\0\0\0\0\x80\x10\0\0\0'
    head -c 16 /dev/zero
    printf '\x01\0\0\x06T\0\0\0M\0\0\0(\0)\0\0\0'
    cat records
} >chunk
