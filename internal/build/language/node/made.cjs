// Keeps what an install writes outside node_modules, such as a local package's own dependencies and its
// scripts' output, so that a build which installs nothing has it too.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const kept = '.rouse/made';

/**
 * Gives the files and links under a folder, as paths from it.
 * @param {string} root
 * @returns {Generator<string>}
 */
function* walk(root, folder = '.') {
  for (const entry of fs.readdirSync(path.join(root, folder), { withFileTypes: true })) {
    const name = path.join(folder, entry.name);
    if (name === 'node_modules' || name === '.rouse') continue;
    if (entry.isDirectory()) yield* walk(root, name);
    else if (entry.isFile() || entry.isSymbolicLink()) yield name;
  }
}

/**
 * Replaces the target, which may be shared with other builds, and does not write to it.
 * @param {string} from
 * @param {string} to
 */
function copy(from, to) {
  fs.mkdirSync(path.dirname(to), { recursive: true });
  fs.rmSync(to, { force: true });
  if (fs.lstatSync(from).isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from), to);
  else fs.copyFileSync(from, to);
}

if (process.argv[2] === 'save') {
  // The folder was made just before the install.
  const began = fs.statSync(kept).ctimeMs;
  for (const name of walk('.')) {
    if (fs.lstatSync(name).ctimeMs > began) copy(name, path.join(kept, name));
  }
} else {
  for (const name of walk(kept)) copy(path.join(kept, name), name);
  fs.rmSync(kept, { recursive: true });
}
