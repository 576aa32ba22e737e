// The list of services and functions.

import { ask, own, pathOf, poll } from './api.js';
import { h, patch } from './dom.js';
import { figure, latency, sum, whole } from './format.js';
import { badge, cause, empty, heading, meanings, named, nothing, searchBox, servicePath, since, table, tiles } from './widgets.js';

/**
 * Those that had a service in the last list of all.
 * @type {Set<string>}
 */
export const namespaces = new Set();

/**
 * @param {string} namespace
 * @param {AbortSignal} signal
 */
export async function loadSummaries(namespace, signal) {
  /** @type {Summary[]} */
  const summaries = await ask(pathOf(own, namespace, 'summaries'), { signal });
  if (!namespace) namespaces.clear();
  for (const summary of summaries) namespaces.add(summary.namespace);
  return summaries;
}

/** @param {{namespace: string, name: string}} object */
export const keyOf = ({ namespace, name }) => `${namespace}/${name}`;

/** @param {Summary} summary */
export const kindOf = ({ build }) => (build ? `Function${build.runtime && ` · ${build.runtime}`}` : 'Service');

/** @type {Column<Summary>[]} */
const columns = [
  { title: 'Name', order: (s) => s.name, class: 'wide', cell: (s) => [named(s, servicePath(s.namespace, s.name)), s.message && cause(s.message)] },
  { title: 'State', order: (s) => -Object.keys(meanings).indexOf(s.state), cell: (s) => badge(s.state) },
  { title: 'Kind', order: kindOf, cell: kindOf },
  { title: 'Instances', class: 'number', order: (s) => s.instances ?? 0, cell: (s) => s.instances ?? nothing() },
  { title: 'Requests/s', class: 'number', order: (s) => s.rate ?? 0, cell: (s) => (s.rate ? figure(s.rate) : nothing()) },
  { title: 'Errors/s', class: 'number', order: (s) => s.errors ?? 0, cell: (s) => (s.errors ? h('span.alarm', {}, figure(s.errors)) : nothing()) },
  { title: 'p95', class: 'number', order: (s) => s.p95 ?? 0, cell: (s) => (s.p95 ? latency(s.p95) : nothing()) },
  { title: 'Age', class: 'number', order: (s) => s.created, cell: (s) => since(s.created) },
];

const weight = (/** @type {Summary} */ s) => ({ failing: 0, running: 1, starting: 1, deploying: 1 })[s.state] ?? 2;

/** @param {Page} page */
export function servicesPage({ root, signal, namespace }) {
  /** @type {Summary[]} */
  let all = [];
  let search = '';
  let state = '';
  const list = table(columns, keyOf, draw);

  /**
   * @param {string} value
   * @param {number} count
   */
  const chip = (value, count) => h('button.chip', { 'data-key': value, 'data-state': value, title: meanings[value], 'aria-pressed': String(state === value), onclick: () => {
    state = value;
    draw();
  } }, value || 'all', h('b', {}, whole(count)));

  function draw() {
    if (all.length === 0) {
      patch(root, heading('Services'), empty(namespace ? `Nothing runs in ${namespace}` : 'Nothing runs here yet',
        'Deploy a source file or a container image, and it appears here.', 'rouse deploy greet.py'));
      return;
    }
    const byState = Map.groupBy(all, (s) => s.state);
    const shown = all.filter((s) => (!state || s.state === state) && keyOf(s).includes(search.trim().toLowerCase()));
    const errors = sum(all, (s) => s.errors);
    patch(root, heading('Services'),
      tiles([['Services', whole(all.length)], ['Instances', whole(sum(all, (s) => s.instances))],
        ['Requests a second', figure(sum(all, (s) => s.rate))], ['Errors a second', figure(errors), errors > 0]]),
      h('div.tools', {},
        h('div.chips', { role: 'group', 'aria-label': 'Show by state' }, chip('', all.length),
          Object.keys(meanings).filter((s) => byState.has(s) || s === state).map((s) => chip(s, byState.get(s)?.length ?? 0))),
        searchBox('Filter by name', search, (text) => {
          search = text;
          draw();
        })),
      shown.length > 0 ? list(shown) : empty('Nothing matches', 'Change the filter, or choose another state.'));
  }

  patch(root, heading('Services'));
  poll(signal, 2000, async () => {
    all = (await loadSummaries(namespace, signal)).sort((a, b) => weight(a) - weight(b));
    draw();
  });
}
