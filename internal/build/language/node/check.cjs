// Checks the code without running it, and works out how a whole program starts.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const vm = require('node:vm');
const { fail, handlerFile, isFile } = require('./loading.cjs');

/** @returns {{type?: string, main?: string, scripts?: Record<string, string>}} */
function readManifest() {
  try {
    return JSON.parse(fs.readFileSync('package.json', 'utf8').replace(/^\uFEFF/, '')) ?? {};
  } catch (error) {
    return fail(`package.json is not valid JSON, which allows no comments or trailing commas: ${error}`);
  }
}

/** @param {string} file */
function checkSyntax(file) {
  const source = fs.readFileSync(file, 'utf8').replace(/^\uFEFF/, '');
  if (!file.endsWith('.mjs') && (file.endsWith('.cjs') || manifest.type !== 'module')) {
    try {
      vm.compileFunction(source, [], { filename: file });
      return;
    } catch (error) {
      // Node.js takes a file with a module's syntax for a module.
      const { message, stack } = /** @type {Error} */ (error);
      const isModule = /^\s*(import|export)\b/m.test(source) || /'export'|outside a module/.test(message);
      if (file.endsWith('.cjs') || !isModule) fail(withoutTrace(stack));
    }
  }
  // Only the program itself says where a module's error is.
  const { status, stderr } = spawnSync(process.execPath, ['--input-type=module', '--check'], { input: source, encoding: 'utf8' });
  if (status !== 0) fail(withoutTrace(stderr).replace('[stdin]', () => file));
}

/** @param {string} text */
function withoutTrace(text = '') {
  return text.replace(/\n {4}at [^]*/, '');
}

/** @returns {string} a command for sh */
function program() {
  const { start, prestart } = manifest.scripts ?? {};
  // npm would add much to every start, and stay in memory.
  if (start && (prestart || !/^node [\w ./=-]+$/.test(start))) return 'npm start';
  const mains = manifest.main ? ['', '.js', '/index.js'].map((suffix) => manifest.main + suffix) : [];
  const file = start ? start.split(' ').find((word) => /^[^-].*\.[cm]?js$/.test(word)) : [...mains, 'server.js', 'main.js', 'index.js'].find(isFile);
  if (!start && !file) fail('There is nothing to run: give a handler, or add a start script to package.json, a server.js or a Procfile.');
  if (file && isFile(file)) checkSyntax(file);
  return start || `node './${file?.replaceAll("'", "'\\''")}'`;
}

const manifest = readManifest();
if (process.env.FUNC_HANDLER) {
  checkSyntax(handlerFile());
} else if (!isFile('Procfile')) {
  fs.writeFileSync('.rouse/program.sh', `exec ${program()}\n`);
}
