// What a service's instances have written, followed and searched.

import { isRefusal, own, pathOf, pause, stream, wordsOf } from './api.js';
import { h, patch } from './dom.js';
import { plain, timeOfDay } from './format.js';
import { searchBox } from './widgets.js';

/** The page holds the last mostLines. The server searches all that it has. */
const mostLines = 1000;

/**
 * Changes a pane, and keeps its end in view unless the viewer has scrolled away from that.
 * @param {HTMLElement} pane
 * @param {() => void} change
 */
export function keepingUp(pane, change) {
  const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
  change();
  if (atEnd) pane.scrollTop = pane.scrollHeight;
}

/**
 * @param {LogLine} line
 * @param {string} search
 */
function row(line, search) {
  const parts = search ? plain(line.text).split(new RegExp(`(${search.replace(/[^\w\s\u0080-\uffff]/g, '\\$&')})`, 'i')) : [plain(line.text)];
  return h('div', { 'data-stream': line.stream }, h('time', { datetime: line.time }, timeOfDay(line.time)),
    h('span.faint', { title: line.instance }, `${line.revision.split('-').at(-1)}/${line.instance.split('-').at(-1)}`),
    h('span', {}, parts.map((part, i) => (i % 2 ? h('mark', {}, part) : part))));
}

/** @type {Tab} */
export function logsTab({ root, signal, namespace }, name) {
  const [tools, status] = [h('div.tools'), h('p.faint', { role: 'status' })];
  const pane = h('div.pane.lines', { role: 'log', tabindex: 0, 'aria-label': 'Output' });
  root.append(tools, pane, status);
  const choice = { search: '', revision: '', follow: true };
  let reading = new AbortController();

  function drawStatus() {
    const count = pane.childElementCount;
    const what = count >= mostLines ? `These are the last ${mostLines} lines.` : count > 0 ? '' : choice.search ? 'No line has that text.' : 'Nothing has been written yet.';
    patch(status, what, choice.follow && ' New lines appear as they come.');
  }

  /** @param {AbortSignal} wanted */
  async function read(wanted) {
    const query = { ...choice, follow: String(choice.follow), tail: String(mostLines) };
    let rest;
    for await (const text of stream(pathOf(own, namespace, 'services', name, 'log'), { signal: wanted, query })) {
      if (rest === undefined) pane.replaceChildren();
      /** @type {string[]} */
      const lines = ((rest ?? '') + text).split('\n');
      rest = lines.pop();
      keepingUp(pane, () => {
        pane.append(...lines.slice(-mostLines).map((line) => row(JSON.parse(line), query.search)));
        for (let extra = pane.childElementCount - mostLines; extra > 0; extra--) pane.firstChild?.remove();
      });
      drawStatus();
    }
  }

  /**
   * @param {Partial<typeof choice>} change
   * @param {number} [delay] for more typing
   */
  async function choose(change, delay = 0) {
    Object.assign(choice, change);
    reading.abort();
    reading = new AbortController();
    const wanted = AbortSignal.any([signal, reading.signal]);
    await pause(delay);
    // A stream ends when the server stops, or a cluster's leader changes.
    for (let again = true; again && !wanted.aborted; await pause(2000)) {
      again = choice.follow;
      await read(wanted).catch((error) => {
        if (wanted.aborted) return;
        if (isRefusal(error, 404)) {
          pane.replaceChildren();
          drawStatus();
        } else patch(status, h('span.alarm', {}, wordsOf(error)));
        again &&= !isRefusal(error, 400, 403);
      });
    }
  }

  choose({});
  return ({ revisions }) => patch(tools,
    searchBox('Search the logs', choice.search, (search) => choose({ search }, 250)),
    h('select', { 'aria-label': 'Revision', onchange: (event) => choose({ revision: event.target.value }) }, h('option', { value: '' }, 'All revisions'),
      revisions.toReversed().map((r) => h('option', { 'data-key': r.name, value: r.name }, r.name))),
    h('label', {}, h('input', { type: 'checkbox', checked: choice.follow, onchange: (event) => choose({ follow: event.target.checked }) }), ' Follow'));
}
