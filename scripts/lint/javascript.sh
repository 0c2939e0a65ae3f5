#!/usr/bin/env bash
# ESLint on all JavaScript, and TypeScript's checker on the JSDoc of what is shipped.
set -euo pipefail
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../common.sh"
cd "$ROOT"

mapfile -t files < <(files_to_lint '\.[cm]?js$' "$@")
mapfile -t shipped < <(files_to_lint '\.[cm]?js$|\.d\.[cm]?ts$' "$@" | grep -Ev '^(tests|bench)/')
[ $((${#files[@]} + ${#shipped[@]})) -gt 0 ] || exit 0

need_npm javascript-lint eslint@9.39.1 @eslint/js@9.39.1 globals@17.15.1 typescript@5.9.3 \
    @types/node@20.19.25
modules=$DEPS/javascript-lint/node_modules

status=0
if [ ${#files[@]} -gt 0 ]; then
    NODE_PATH=$modules "$modules/.bin/eslint" --max-warnings 0 \
        --config scripts/lint/eslint.config.cjs "${files[@]}" || status=1
fi
if [ ${#shipped[@]} -gt 0 ]; then
    "$modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --skipLibCheck \
        --maxNodeModuleJsDepth 0 --target es2022 --module preserve --lib es2023,dom,dom.iterable \
        --typeRoots "$modules/@types" --types node "${shipped[@]}" || status=1
fi
exit "$status"
