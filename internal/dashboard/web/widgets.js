// The parts that several pages have.

import { h } from './dom.js';
import { age, whole } from './format.js';

const pageSize = 50;

/** @type {Record<string, string>} */
export const meanings = {
  running: 'An instance takes requests',
  starting: 'An instance is on its way, and requests wait for it',
  frozen: 'Asleep, with its last instance paused in memory',
  prepared: 'Asleep, with everything set up for its program to start',
  cold: 'Asleep, with nothing kept for the next start',
  deploying: 'It has no revision to run yet',
  failing: 'The last change has failed, or its instances cannot run',
};

/** @param {string} state */
export const badge = (state) => h('span.badge', { 'data-state': state, title: meanings[state] }, state);

/**
 * Sets apart the commands in one of Rouse's messages.
 * @param {string} [message]
 */
export const prose = (message = '') => message.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h('span.mono', {}, part) : part));

/** @param {string} [message] */
export const cause = (message) => h('div.why', {}, prose(message));

export const nothing = () => h('span.faint', {}, '–');

/** @param {string | undefined} time */
export const since = (time) => (time ? h('time', { datetime: time, title: new Date(time).toLocaleString() }, age(time)) : nothing());

/** @param {...string} parts */
export const servicePath = (...parts) => `#/services/${parts.map(encodeURIComponent).join('/')}`;

/**
 * A status is the controller's to write, but its URL is still not trusted to be one.
 * @param {string} url
 * @param {string} [text]
 */
export const outsideLink = (url, text = url) => (/^https?:\/\//.test(url) ? h('a', { href: url, target: '_blank', rel: 'noreferrer' }, text) : text);

/**
 * @param {{namespace: string, name: string}} object
 * @param {string} [href]
 */
export const named = ({ namespace, name }, href) => [h(href ? 'a.name' : 'span.name', { href }, name), h('span.namespace', {}, namespace)];

/**
 * @param {string} title
 * @param {...Child} rest
 */
export const heading = (title, ...rest) => h('header.heading', {}, h('h1', {}, title), rest);

/**
 * @param {string} title
 * @param {...Child} content
 */
export const card = (title, ...content) => h('section.card', { 'data-key': title }, h('h2', {}, title), content);

/**
 * @param {string} title
 * @param {string} text
 * @param {string} [command]
 */
export const empty = (title, text, command) => h('div.empty', { 'data-key': 'empty' }, h('h2', {}, title), h('p', {}, text), command && h('code', {}, command));

/**
 * @param {'bad' | 'good' | 'plain'} kind
 * @param {...Child} content
 */
export const notice = (kind, ...content) => h(`div.notice.${kind}`, { role: kind === 'bad' ? 'alert' : 'status', 'data-key': kind }, content);

/** @param {[string, Child, boolean?][]} figures each with its title, and whether it is bad news */
export const tiles = (figures) => h('dl.tiles', {}, figures.map(([title, value, bad]) => h('div', {}, h('dt', {}, title), h(bad ? 'dd.alarm' : 'dd', {}, value))));

/** @param {[string, Child][]} pairs */
export const facts = (pairs) => h('dl.facts', {}, pairs.map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));

/**
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} changed
 */
export const searchBox = (label, value, changed) =>
  h('input.search', { type: 'search', placeholder: label, 'aria-label': label, 'aria-keyshortcuts': '/', maxlength: 60, value, oninput: (event) => changed(event.target.value) });

/**
 * Returns what draws rows, a page at a time. It remembers the page and the order, and calls redraw when they change.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {(row: Row) => string} keyOf
 * @param {() => void} redraw
 */
export function table(columns, keyOf, redraw) {
  /** @type {Column<Row> | undefined} */
  let ordering;
  let direction = 1;
  let first = 0;

  /** @param {Column<Row>} column */
  const head = (column) => {
    const onclick = () => {
      [direction, ordering, first] = [ordering === column ? -direction : column.class === 'number' ? -1 : 1, column, 0];
      redraw();
    };
    const sorted = ordering === column && (direction > 0 ? 'ascending' : 'descending');
    return h('th', { scope: 'col', class: column.class, 'aria-sort': sorted }, column.order ? h('button', { onclick }, column.title) : column.title);
  };
  /**
   * @param {string} label
   * @param {number} to
   * @param {number} count
   */
  const turn = (label, to, count) => h('button', { 'aria-disabled': String(to < 0 || to >= count), onclick: () => {
    if (to >= 0 && to < count) first = to;
    redraw();
  } }, label);

  return (/** @type {Row[]} */ rows) => {
    const order = ordering?.order;
    const all = order ? rows.toSorted((a, b) => direction * (Number(order(a) > order(b)) - Number(order(a) < order(b)))) : rows;
    if (first >= all.length) first = 0;
    const shown = all.slice(first, first + pageSize);
    return h('div.table', { 'data-key': 'table' },
      h('div.scroll', {}, h('table', {},
        h('thead', {}, h('tr', {}, columns.map(head))),
        h('tbody', {}, shown.map((row) => h('tr', { 'data-key': keyOf(row) }, columns.map((column) => h('td', { class: column.class }, column.cell(row)))))))),
      all.length > pageSize && h('nav.pager', { 'aria-label': 'Pages' }, `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(all.length)}`,
        turn('Previous', first - pageSize, all.length), turn('Next', first + pageSize, all.length)));
  };
}

/**
 * Shows a dialog, and says whether its action was chosen. With no action it can only be closed.
 * @param {string} title
 * @param {Child} content
 * @param {string} [action]
 * @returns {Promise<boolean>}
 */
export function dialog(title, content, action) {
  const box = document.createElement('dialog');
  box.ariaLabel = title;
  box.append(h('h2', {}, title), h('div.content', {}, content), h('div.actions', {},
    h('button', { autofocus: true, onclick: () => box.close() }, action ? 'Cancel' : 'Close'),
    action ? h('button.primary', { onclick: () => box.close('yes') }, action) : null));
  document.body.append(box);
  box.showModal();
  return new Promise((answer) => box.addEventListener('close', () => {
    box.remove();
    answer(box.returnValue === 'yes');
  }));
}
