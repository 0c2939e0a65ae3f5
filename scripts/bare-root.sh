#!/usr/bin/env bash
# Usage: bare-root.sh [SUITE]
# Follows the README in a minimal Debian made by debootstrap, to find missing set-up steps: the demo,
# the tests, and then the Debian package in a second root that has no build tools.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
cd "$ROOT"

[ "$(id -u)" -eq 0 ] || fail "debootstrap and chroot need root"
# shellcheck source=/dev/null
suite=${1-$(. /etc/os-release && echo "$VERSION_CODENAME")}
roots=$ROOT/build-roots

# inside ROOT COMMAND: the mounts vanish with the namespace.
inside() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork sh -c '
        mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" &&
        exec chroot "$0" env -i PATH=/usr/sbin:/usr/bin HOME=/root \
            ${http_proxy:+http_proxy="$http_proxy"} bash -ec "$1"' "$roots/$1" "$2"
}

need_packages debootstrap
rm -rf --one-file-system "$roots"
mkdir -p "$roots"
say "making a bare $suite"
quietly debootstrap --variant=minbase "$suite" "$roots/developer"
cp /etc/hosts "$roots/developer/etc/"
cp -a "$roots/developer" "$roots/user"

mkdir "$roots/developer/blockpipe"
git archive HEAD | tar -x -C "$roots/developer/blockpipe"
inside developer 'cd /blockpipe && ./dev demo && time ./dev test'
inside developer 'cd /blockpipe && bash scripts/peers/packaging.sh && cd build && cpack'

cp "$roots"/developer/blockpipe/build/blockpipe_*.deb "$roots/user/"
inside user '
    apt-get update -qq && apt-get install -qq --no-install-recommends /blockpipe_*.deb >/dev/null
    echo "local function f() end for _ = 1, 1234 do f() end" >app.lua
    blockpipe collect -o app.nettrace -- blockpipe-lua app.lua
    blockpipe report app.nettrace | grep "1,234 .* f "'
say "the demo, the tests and the package work in a bare $suite"
