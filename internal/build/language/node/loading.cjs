// Finds and loads the handler. A failure ends the process with a short message.
'use strict';

const fs = require('node:fs');

/** @typedef {(event: object, context: object) => unknown} Handler */

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  fs.writeSync(2, message + '\n');
  process.exit(1);
}

/** @param {string | undefined} path */
function isFile(path) {
  return path !== undefined && fs.existsSync(path) && fs.statSync(path).isFile();
}

function handlerFile() {
  const name = process.env.MOD_NAME;
  const file = ['.js', '.mjs', '.cjs', '/index.js'].map((suffix) => name + suffix).find(isFile);
  return file ?? fail(`The handler's file ${name}.js is not at the top of the source: move it there, or correct the handler.`);
}

/** @returns {Promise<Handler>} */
async function load() {
  const file = handlerFile();
  const name = process.env.FUNC_HANDLER ?? '';
  const stuck = () => fail(`${file} never finishes loading: it awaits a promise that nothing settles.`);
  process.once('beforeExit', stuck);
  const exported = await importFile(`${process.cwd()}/${file}`).catch((error) => fail(`${file} cannot be loaded:\n${explain(error)}`));
  process.off('beforeExit', stuck);
  // As in Kubeless, a module that is itself a function is called whatever the name.
  const handler = [exported, exported?.[name], exported?.default?.[name], exported?.default].find((value) => typeof value === 'function');
  const names = Object.keys(exported ?? {}).join(', ').slice(0, 400) || 'nothing';
  return handler ?? fail(`${file} exports no function ${name}: correct the handler. It exports: ${names}.`);
}

/** @param {string} path */
async function importFile(path) {
  try {
    return require(path);
  } catch (error) {
    if (!/^ERR_REQUIRE_(ESM|ASYNC_MODULE)$/.test(Object(error).code)) throw error;
    return import(require('node:url').pathToFileURL(path).href);
  }
}

/**
 * Gives the error and its first places in the user's files, within what a status can quote.
 * @param {unknown} error
 */
function explain(error) {
  const { stack = String(error), code } = Object(error);
  const lines = String(stack).replaceAll('file://', '').replaceAll(process.cwd() + '/', '').split('\n');
  const places = lines.filter((line) => /^ +at /.test(line) && !/\.rouse\/|node:/.test(line));
  // Node.js tells where an imported module's syntax is wrong only as it dies of the error.
  if (error instanceof SyntaxError && lines[0].startsWith('SyntaxError') && places.length === 0) {
    throw Object.assign(error, { stack: lines[0] });
  }
  const cause = lines.filter((line) => line && !/^ +at |^node:|^Require stack:|^- /.test(line)).map((line) => line.slice(0, 200));
  const cut = (/** @type {string[]} */ some, /** @type {number} */ bytes) => Buffer.from(some.join('\n')).subarray(0, bytes);
  const hint = /MODULE_NOT_FOUND$/.test(code) ? '\nAdd its package to package.json, or its file to the source.' : '';
  return `${cut(cause, 450)}\n${cut(places, 250)}${hint}`;
}

module.exports = { fail, handlerFile, isFile, load };
