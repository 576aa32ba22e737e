// What is stored of a service: its conditions, its revisions' warnings, and its metadata.

import { ask, pathOf, poll, serving } from './api.js';
import { h, patch } from './dom.js';
import { card, facts, nothing, since, table } from './widgets.js';

/** It repeats the whole object. */
const lastApplied = 'kubectl.kubernetes.io/last-applied-configuration';

/** @type {Column<Condition>[]} */
const conditionColumns = [
  { title: 'Condition', cell: (c) => h('span.name', {}, c.type) },
  { title: 'Status', cell: (c) => h('span.badge', { 'data-state': { True: 'ready', False: 'failing' }[c.status] ?? 'starting' }, c.status) },
  { title: 'Reason', cell: (c) => c.reason ?? nothing() },
  { title: 'Message', class: 'wide', cell: (c) => (c.message ? h('div.lined', {}, c.message) : nothing()) },
  { title: 'Since', class: 'number', cell: (c) => since(c.lastTransitionTime) },
];

/** @type {Column<KubeEvent>[]} */
const warningColumns = [
  { title: 'Warning', cell: (e) => h('span.name', {}, e.reason) },
  { title: 'Revision', cell: (e) => e.involvedObject.name },
  { title: 'Message', class: 'wide', cell: (e) => e.message },
  { title: 'Last', class: 'number', cell: (e) => since(e.lastTimestamp) },
];

/**
 * @param {string} title
 * @param {Record<string, string>} [values]
 */
function metadata(title, values = {}) {
  const pairs = Object.entries(values).filter(([key]) => key !== lastApplied);
  return card(title, pairs.length > 0 ? facts(pairs) : h('p.faint', {}, 'None.'));
}

/** @type {Tab} */
export function detailsTab({ root, signal, namespace }, name) {
  /** @type {Activity | undefined} */
  let activity;
  /** @type {Service} */
  let object;
  /** @type {KubeEvent[]} */
  let warnings = [];
  const conditionTable = table(conditionColumns, (c) => c.type, draw);
  const warningTable = table(warningColumns, (e) => `${e.involvedObject.name} ${e.message}`, draw);

  function draw() {
    patch(root, conditionTable(object.status?.conditions ?? []), warnings.length > 0 && warningTable(warnings),
      card('Addresses', facts([['URL', activity?.summary.url ?? nothing()], ['Inside the platform', object.status?.address?.url ?? nothing()]])),
      metadata('Annotations', object.metadata.annotations), metadata('Labels', object.metadata.labels));
  }

  async function load() {
    object = await ask(activity?.summary.build ? pathOf('kubeless.io/v1beta1', namespace, 'functions', name) : pathOf(serving, namespace, 'services', name), { signal });
    /** @type {{items: KubeEvent[]}} */
    const { items } = await ask(pathOf('v1', namespace, 'events'), { signal, query: { fieldSelector: 'type=Warning,involvedObject.kind=Revision' } });
    warnings = items.filter((e) => activity?.revisions.some((r) => r.name === e.involvedObject.name)).sort((a, b) => Date.parse(b.lastTimestamp) - Date.parse(a.lastTimestamp));
    draw();
  }

  return (next) => {
    const first = !activity;
    activity = next;
    if (first) poll(signal, 4000, load);
  };
}
