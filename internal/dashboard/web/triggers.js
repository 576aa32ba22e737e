// The triggers of every kind, with how far behind each is.

import { ask, isRefusal, own, pathOf, poll } from './api.js';
import { h, patch } from './dom.js';
import { age, whole } from './format.js';
import { loadLetters } from './letters.js';
import { readiness } from './revisions.js';
import { badge, cause, empty, heading, named, nothing, searchBox, servicePath, since, table } from './widgets.js';

const kubeless = 'kubeless.io/v1beta1';

/** Each kind's group, its name in dead letters, and its title. */
const kinds = [
  [kubeless, 'httptrigger', 'HTTP'], [kubeless, 'cronjobtrigger', 'Cron'], [kubeless, 'kafkatrigger', 'Kafka'], [kubeless, 'natstrigger', 'NATS'],
  [kubeless, 'kinesistrigger', 'Kinesis'], ['eventing.knative.dev/v1', 'trigger', 'Broker'], ['sources.knative.dev/v1', 'pingsource', 'Ping'],
];

/** @typedef {Trigger & {kind: string, title: string, letters: number, more: boolean, deliveries?: Deliveries}} Row */

const idOf = (/** @type {Row} */ t) => `${t.kind}/${t.metadata.name}`;
const stateOf = (/** @type {Row} */ t) => ({ True: 'ready', False: 'failing' })[readiness(t)?.status ?? ''] ?? 'starting';
const sourceOf = (/** @type {Row} */ { spec, status }) => status?.url ?? spec['host-name'] ?? spec.schedule ?? spec.topic ?? spec.stream ?? spec.broker;

/** @param {Row} trigger */
function targetOf({ spec, metadata }) {
  const to = spec.subscriber ?? spec.sink;
  const labels = spec.functionSelector?.matchLabels ?? {};
  const name = spec['function-name'] ?? labels.function ?? (to?.ref?.kind === 'Service' || to?.ref?.kind === 'Function' ? to.ref.name : undefined);
  if (name) return h('a', { href: servicePath(to?.ref?.namespace ?? metadata.namespace, name) }, name);
  if (to) return to.ref ? `${to.ref.kind} ${to.ref.name}` : to.uri;
  return Object.entries(labels).map((pair) => pair.join('=')).join(', ') || 'by selector';
}

/** @param {Row} trigger */
function trouble(trigger) {
  const { lastError, lastErrorTime } = trigger.status ?? {};
  if (stateOf(trigger) === 'failing') return cause(readiness(trigger)?.message);
  return lastError && lastErrorTime && h('div.faint', {}, `${age(lastErrorTime)} ago: ${lastError}`);
}

/** @param {Row} t */
const lettersOf = (t) => (t.letters > 0 || t.more
  ? h('a.alarm', { href: `#/letters/${t.metadata.namespace}?${new URLSearchParams({ trigger: idOf(t) })}` }, whole(t.letters), t.more && '+')
  : nothing());

/** @type {Column<Row>[]} */
const columns = [
  { title: 'Trigger', class: 'wide', order: (t) => t.metadata.name, cell: (t) => [named(t.metadata), trouble(t)] },
  { title: 'State', order: stateOf, cell: (t) => badge(stateOf(t)) },
  { title: 'Kind', order: (t) => t.title, cell: (t) => t.title },
  { title: 'Source', cell: (t) => h('span.mono', {}, sourceOf(t)) },
  { title: 'Target', cell: targetOf },
  { title: 'Delivered', class: 'number', order: (t) => t.deliveries?.delivered ?? 0, cell: (t) => (t.deliveries ? whole(t.deliveries.delivered) : nothing()) },
  { title: 'Last', class: 'number', order: (t) => t.deliveries?.last ?? '', cell: (t) => since(t.deliveries?.last) },
  { title: 'Lag', class: 'number', order: (t) => t.status?.lag ?? 0, cell: (t) => (t.status?.lag === undefined ? nothing() : whole(t.status.lag)) },
  { title: 'Dead letters', class: 'number', order: (t) => t.letters, cell: lettersOf },
];

/**
 * @param {string} namespace
 * @param {AbortSignal} signal
 * @returns {Promise<Row[]>}
 */
export async function loadTriggers(namespace, signal) {
  const lists = await Promise.all(kinds.map(async ([group, kind, title]) => {
    /** @type {{items: Trigger[]}} */
    const { items } = await ask(pathOf(group, namespace, `${kind}s`), { signal }).catch((error) => (isRefusal(error, 404) ? { items: [] } : Promise.reject(error)));
    return items.map((trigger) => ({ ...trigger, kind, title, letters: 0, more: false }));
  }));
  return lists.flat();
}

/** @param {Page} page */
export function triggersPage({ root, signal, namespace }) {
  /** @type {Row[]} */
  let all = [];
  let search = '';
  const list = table(columns, (t) => `${t.metadata.namespace}/${idOf(t)}`, draw);

  function draw() {
    const shown = all.filter((t) => `${t.metadata.namespace}/${idOf(t)}`.includes(search.trim().toLowerCase()));
    patch(root, heading('Triggers', all.length > 0 && searchBox('Filter by name', search, (text) => {
      search = text;
      draw();
    })), shown.length > 0 ? list(shown) : all.length > 0 ? empty('Nothing matches', 'Change the filter.')
      : empty('No triggers', 'A trigger calls a function on a schedule, or for each message.', "rouse trigger cronjob create tick --function greet --schedule '*/5 * * * *'"));
  }

  patch(root, heading('Triggers'));
  poll(signal, 4000, async () => {
    /** @type {[Row[], Deliveries[]]} */
    const [triggers, deliveries] = await Promise.all([loadTriggers(namespace, signal), ask(pathOf(own, namespace, 'deliveries'), { signal })]);
    const byTrigger = new Map(deliveries.map((d) => [`${d.namespace}/${d.trigger}`, d]));
    for (const t of triggers) t.deliveries = byTrigger.get(`${t.metadata.namespace}/${idOf(t)}`);
    // Only a trigger that has had an error can have dead letters.
    const pages = await loadLetters(triggers.filter((t) => t.status?.lastError).map((t) => t.metadata.namespace), signal).catch(() => []);
    all = triggers.map((t) => {
      const found = pages.find((page) => page.namespace === t.metadata.namespace);
      return found && t.status?.lastError ? { ...t, letters: found.items.filter((letter) => letter.trigger === idOf(t)).length, more: Boolean(found.more) } : t;
    });
    draw();
  });
}
