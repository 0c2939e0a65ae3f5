#!/usr/bin/env bash
# Usage: debian-source.sh PACKAGE FOLDER
# Unpacks the distribution's source package, with its security fixes applied, as .deps/FOLDER.
# apt runs on a private copy of the package lists, so the system's configuration stays as it is.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
package=$1
target=$DEPS/$2

# Writes the system's archives, in either style, into a folder as sources of source packages.
list_source_archives() {
    local parts=$1 file number=0
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [ -f "$file" ] || continue
        number=$((number + 1))
        sed -E -e '/^[[:space:]]*deb-src[[:space:]]/d' \
            -e 's/^[[:space:]]*deb([[:space:]])/deb-src\1/' \
            -e 's/^Types:.*/Types: deb-src/' "$file" >"$parts/$number.${file##*.}"
    done
}

[ ! -d "$target" ] || exit 0
need_packages dpkg-dev
say "fetching the source of $package"

work=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/parts" "$work/lists/partial" "$work/cache" "$work/source"
list_source_archives "$work/parts"
apt=(apt-get -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/parts"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")

# Archives of other vendors often have no sources, and that must not stop us.
"${apt[@]}" update >"$work/update.log" 2>&1 || true
if ! (cd "$work/source" && quietly "${apt[@]}" source "$package"); then
    cat "$work/update.log" >&2
    fail "apt has no source package $package: unpack its upstream release as $target"
fi
mv "$work/source/$package"-*/ "$target"
