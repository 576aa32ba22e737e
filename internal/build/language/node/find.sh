#!/bin/sh
command -v node >/dev/null || {
  echo "node is not on PATH: install Node.js 18 or later" >&2
  exit 1
}
# The program is asked, as what is on PATH may be a version manager's shim.
NPM_ON_PATH=$(command -v npm) NPM_MIRROR=$(npm config get registry --no-update-notifier 2>/dev/null) \
  NODE_PATH='' NODE_OPTIONS='' exec node - <<'JAVASCRIPT'
const fs = require('fs'), path = require('path');
const { env, execPath, versions } = process;
if (parseInt(versions.node) < 18) {
  console.error(`node is version ${versions.node}: put Node.js 18 or later first on PATH`);
  process.exit(1);
}
const say = (word, ...values) => values.forEach((value) => value && console.log(word, value));
const bin = path.dirname(execPath), prefix = path.dirname(bin);
say('version', versions.node);
say('program', execPath);
// Debian keeps parts of Node.js itself in these, and the libraries that npm needs.
say('mount', ...require('module').globalPaths.filter((folder) => !path.basename(folder).startsWith('.')));

const npm = [bin + '/npm', env.NPM_ON_PATH].find((file) => fs.existsSync(file) && fs.realpathSync(file).endsWith('/bin/npm-cli.js'));
if (npm) {
  say('program', npm, path.dirname(npm) + '/npx');
  say('mount', path.resolve(fs.realpathSync(npm), '../..'));
}
if (fs.existsSync(prefix + '/conda-meta')) say('mount', prefix + '/lib', prefix + '/ssl');
const [brew, cellar] = execPath.split('/Cellar/');
if (cellar) say('mount', brew + '/Cellar', brew + '/opt', brew + '/lib');

say('build-mount', prefix + '/include/node', env.NODE_EXTRA_CA_CERTS);
// Not npm's own variable, which would win over the function's .npmrc.
say('build-env', env.NPM_MIRROR && 'ROUSE_NPM_MIRROR=' + env.NPM_MIRROR);
say('build-env', env.NODE_EXTRA_CA_CERTS && 'NODE_EXTRA_CA_CERTS=' + env.NODE_EXTRA_CA_CERTS);
JAVASCRIPT
