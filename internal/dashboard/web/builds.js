// The builds of all functions, and the output of one.

import { isRefusal, own, pathOf, poll, stream, wordsOf } from './api.js';
import { h, patch } from './dom.js';
import { plain } from './format.js';
import { keepingUp } from './logs.js';
import { keyOf, loadSummaries } from './services.js';
import { badge, cause, empty, heading, named, nothing, servicePath, since, table } from './widgets.js';

/** The page holds this many characters from the end of a build's output. */
const mostOutput = 500000;

/** @type {Column<Summary>[]} */
const columns = [
  { title: 'Function', class: 'wide', order: (s) => s.name, cell: (s) => [named(s, servicePath(s.namespace, s.name, 'build')), s.build?.state === 'failed' && cause(s.build.message)] },
  { title: 'Build', order: (s) => s.build?.state ?? '', cell: (s) => s.build && badge(s.build.state) },
  { title: 'Runtime', order: (s) => s.build?.runtime ?? '', cell: (s) => s.build?.runtime || nothing() },
  { title: 'Toolchain', cell: (s) => s.build?.version ?? nothing() },
  { title: 'Since', class: 'number', order: (s) => s.build?.time ?? '', cell: (s) => since(s.build?.time) },
];

/** @param {Page} page */
export function buildsPage({ root, signal, namespace }) {
  /** @type {Summary[]} */
  let functions = [];
  const list = table(columns, keyOf, draw);

  function draw() {
    patch(root, heading('Builds', h('span.faint', {}, 'The last of each function')),
      functions.length > 0 ? list(functions) : empty('No builds', 'A function is built each time its source is deployed.', 'rouse deploy greet.py'));
  }

  patch(root, heading('Builds'));
  poll(signal, 2000, async () => {
    functions = (await loadSummaries(namespace, signal)).filter((s) => s.build).sort((a, b) => (b.build?.time ?? '').localeCompare(a.build?.time ?? ''));
    draw();
  });
}

/** @type {Tab} */
export function buildTab({ root, signal, namespace }, name) {
  const [about, pane] = [h('div.tools.about'), h('pre.pane', { tabindex: 0, 'aria-label': 'Output of the last build' })];
  root.append(about, pane);
  let reading = new AbortController();
  let shown = '';

  /** @param {AbortSignal} wanted */
  async function read(wanted) {
    let output = '';
    try {
      for await (const text of stream(pathOf(own, namespace, 'builds', name, 'log'), { signal: wanted })) {
        const whole = (output = (output + text).slice(-mostOutput));
        keepingUp(pane, () => patch(pane, plain(whole)));
      }
      if (!output) patch(pane, h('span.faint', {}, 'The build has printed nothing.'));
    } catch (error) {
      if (!wanted.aborted) patch(pane, h('span.faint', {}, isRefusal(error, 404) ? 'No build has run yet.' : wordsOf(error)));
    }
  }

  return ({ summary: { build } }) => {
    patch(about, build && [badge(build.state), h('span', {}, [build.runtime, build.version].join(' ')), h('span.faint', {}, since(build.time), ' ago')]);
    if (shown !== JSON.stringify(build ?? null)) {
      shown = JSON.stringify(build ?? null);
      reading.abort();
      reading = new AbortController();
      read(AbortSignal.any([signal, reading.signal]));
    }
  };
}
