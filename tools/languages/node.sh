#!/usr/bin/env bash
# Usage: node.sh install|lint. The tests also get Express, which they serve from a registry of their own.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/.tools
export PATH=$tools/bin:$PATH npm_config_update_notifier=false

fetch_node() {
  micromamba create -y -q -p "$tools/conda/node" --override-channels -c conda-forge nodejs=22 >/dev/null &&
    mkdir -p "$tools/bin" && ln -sf ../conda/node/bin/{node,npm} "$tools/bin/"
}

fetch_packages() {
  local prefix=$tools/npm/$1
  shift
  [[ -f $prefix/node_modules/.package-lock.json ]] || npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix" "$@" ||
    echo "Cannot fetch $* from npm's registry." >&2
}

case ${1-} in
install)
  command -v npm >/dev/null || fetch_node || echo "Cannot fetch Node.js: install it, or install micromamba." >&2
  fetch_packages express express@4
  fetch_packages lint eslint@9 @eslint/js@9 globals@16 typescript@5.9 @types/node@20
  ;;
lint)
  modules=$tools/npm/lint/node_modules
  cat >"$tools/npm/lint/eslint.config.cjs" <<'JAVASCRIPT'
module.exports = [
  require('@eslint/js').configs.recommended,
  { files: ['**/*.cjs'], languageOptions: { globals: require('globals').node } },
  { files: ['**/*.js'], languageOptions: { globals: require('globals').browser } },
  { rules: { eqeqeq: 'error', 'prefer-const': 'error', 'no-shadow': 'error' } },
];
JAVASCRIPT
  cd internal/build/language/node
  "$modules/.bin/eslint" --config "$tools/npm/lint/eslint.config.cjs" ./*.cjs
  "$modules/.bin/tsc" --allowJs --checkJs --strict --noEmit --skipLibCheck --target es2022 --module node16 --typeRoots "$modules/@types" --types node ./*.cjs
  cd ../../../dashboard/web
  "$modules/.bin/eslint" --config "$tools/npm/lint/eslint.config.cjs" ./*.js
  "$modules/.bin/tsc" --allowJs --checkJs --strict --noEmit --target es2024 --module es2022 --lib es2024,dom,dom.iterable --typeRoots . ./*.js ./*.d.ts
  ;;
*)
  echo "Usage: $0 install|lint" >&2
  exit 2
  ;;
esac
