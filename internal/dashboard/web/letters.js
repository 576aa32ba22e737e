// The events that could not be delivered.

import { ask, may, own, pathOf, poll, wordsOf } from './api.js';
import { h, patch } from './dom.js';
import { counted, size } from './format.js';
import { loadSummaries } from './services.js';
import { loadTriggers } from './triggers.js';
import { dialog, empty, facts, heading, named, notice, since, table } from './widgets.js';

/** Each namespace takes a request, so a look at all covers this many. */
const mostNamespaces = 50;
const shownBytes = 64 * 1024;

/** @typedef {Letter & {namespace: string}} Row */

/**
 * Returns the first page of each namespace, which has its oldest letters.
 * @param {string[]} namespaces
 * @param {AbortSignal} signal
 * @param {string} [trigger]
 */
export function loadLetters(namespaces, signal, trigger = '') {
  return Promise.all([...new Set(namespaces)].slice(0, mostNamespaces).map(async (namespace) => {
    /** @type {{items: Letter[], more?: boolean}} */
    const page = await ask(pathOf(own, namespace, 'deadletters'), { signal, query: { trigger } });
    return { namespace, ...page };
  }));
}

/** @param {Letter} letter */
function whole(letter) {
  const bytes = Uint8Array.from(atob(letter.body ?? '').slice(0, shownBytes), (char) => char.charCodeAt(0));
  const headers = Object.entries(letter.headers ?? {}).map(([name, values]) => `${name}: ${values.join(', ')}\n`).join('');
  return [
    facts([['Trigger', letter.trigger], ['Target', letter.target], ['Event', letter.eventId], ['Failed', `${new Date(letter.time).toLocaleString()}, after ${counted(letter.attempts, 'call')}`],
      ['Error', letter.error], ['Body', `${size(letter.size)}${letter.bodyOmitted ? ', too large to keep' : letter.size > shownBytes ? `, of which ${size(shownBytes)} are shown` : ''}`]]),
    h('pre.pane', { tabindex: 0 }, `${letter.method} ${letter.path ?? '/'}\n${headers}\n${new TextDecoder().decode(bytes)}`)];
}

/** @param {Page} page */
export function lettersPage({ root, signal, namespace, query }) {
  const trigger = query.get('trigger') ?? '';
  /** @type {Row[]} */
  let rows = [];
  let partial = '';
  /** @type {{kind: 'good' | 'bad' | 'plain', text: string} | undefined} */
  let outcome;
  let busy = false;
  /** @type {{replay: boolean, remove: boolean} | undefined} */
  let rights;

  const pathTo = (/** @type {Row} */ row) => pathOf(own, row.namespace, 'deadletters', row.id);

  /**
   * Runs one action at a time, so that a second click does not deliver an event twice.
   * @param {Row} row
   * @param {string} verb
   * @param {string} done
   * @param {() => Promise<unknown>} action
   */
  async function act(row, verb, done, action) {
    if (busy) return;
    [busy, outcome] = [true, { kind: 'plain', text: `${verb} letter ${row.id}…` }];
    draw();
    try {
      await action();
      [rows, outcome] = [rows.filter((other) => pathTo(other) !== pathTo(row)), { kind: 'good', text: `Letter ${row.id} ${done}.` }];
    } catch (error) {
      outcome = { kind: 'bad', text: `Letter ${row.id} stays. ${wordsOf(error)}` };
    }
    busy = false;
    draw();
  }

  /** @param {Row} row */
  const actions = (row) => h('div.actions', {},
    h('button', { 'aria-label': `View letter ${row.id}`, onclick: async () => dialog(`Dead letter ${row.id}`, await ask(pathTo(row), { signal }).then(whole, wordsOf)) }, 'View'),
    rights?.replay && h('button', { 'aria-label': `Replay letter ${row.id}`, onclick: () => act(row, 'Replaying', 'was delivered', () => ask(`${pathTo(row)}/proxy`, { method: 'POST' })) }, 'Replay'),
    rights?.remove && h('button', { 'aria-label': `Delete letter ${row.id}`, onclick: async () => {
      if (await dialog(`Delete letter ${row.id}`, h('p', {}, 'Its event is then never delivered.'), 'Delete')) await act(row, 'Deleting', 'is deleted', () => ask(pathTo(row), { method: 'DELETE' }));
    } }, 'Delete'));

  /** @type {Column<Row>[]} */
  const columns = [
    { title: 'ID', order: (row) => row.id, cell: (row) => row.id },
    { title: 'Trigger', class: 'wide', order: (row) => row.trigger, cell: (row) => [named({ namespace: row.namespace, name: row.trigger }), h('div.why', {}, row.error)] },
    { title: 'Calls', class: 'number', cell: (row) => row.attempts },
    { title: 'Size', class: 'number', cell: (row) => size(row.size) },
    { title: 'Age', class: 'number', order: (row) => row.time, cell: (row) => since(row.time) },
    { title: 'Actions', class: 'number', cell: actions },
  ];
  const list = table(columns, pathTo, draw);

  function draw() {
    patch(root, heading('Dead letters', trigger && [h('span.faint', {}, `of ${trigger}`), h('a', { href: '#/letters' }, 'Show all')]),
      outcome && notice(outcome.kind, outcome.text),
      rows.length > 0 ? list(rows) : empty('No dead letters', 'An event is kept here when all the calls that its trigger allows have failed.'),
      partial && h('p.faint', {}, partial));
  }

  patch(root, heading('Dead letters'));
  poll(signal, 4000, async () => {
    const letters = { group: 'rouse.dev', resource: 'deadletters', namespace };
    rights ??= { replay: await may({ ...letters, verb: 'create', subresource: 'proxy' }), remove: await may({ ...letters, verb: 'delete' }) };
    const namespaces = namespace ? [namespace] : [...new Set([
      ...(await loadTriggers('', signal)).map((t) => t.metadata.namespace), ...(await loadSummaries('', signal)).map((s) => s.namespace)])];
    const pages = await loadLetters(namespaces, signal, trigger);
    rows = pages.flatMap((page) => page.items.map((letter) => ({ ...letter, namespace: page.namespace })));
    partial = [
      pages.some((page) => page.more) ? 'These are the oldest. The command rouse deadletters lists and replays them all.' : '',
      namespaces.length > mostNamespaces ? `Only ${mostNamespaces} namespaces were looked at: choose one above.` : '',
    ].join(' ').trim();
    draw();
  });
}
