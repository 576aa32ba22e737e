// A service's load, and why it has the instances that it has.

import { draw as drawChart, step } from './chart.js';
import { h, patch } from './dom.js';
import { counted, figure, latency, size, sum, timeOfDay, whole } from './format.js';
import { badge, card, tiles } from './widgets.js';

/** @import {Chart, Line, Point} from './chart.js' */

const [colours, changesShown] = [5, 12];

/**
 * A revision has no samples while it sleeps. Its line then has the value asleep.
 * @param {LiveRevision} revision
 * @param {number} now
 * @param {(sample: Sample) => number | undefined} of
 * @param {number} [asleep]
 */
function pointsOf({ samples = [] }, now, of, asleep) {
  /** @type {Point[]} */
  const points = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.time - samples[i - 1].time > 2 * step) points.push([sample.time - step, asleep]);
    points.push([sample.time, of(sample)]);
    const next = samples[i + 1]?.time;
    if ((next ?? now) - sample.time > 2 * step) points.push([sample.time + step, asleep], [next ? next - step : now, asleep]);
  });
  return points;
}

/**
 * @param {Activity} activity
 * @param {number} from
 * @returns {Chart[]}
 */
function chartsOf({ now, revisions, summary }, from) {
  const lastSeen = (/** @type {LiveRevision} */ r) => r.samples?.at(-1)?.time ?? 0;
  const latest = revisions.filter((r) => r.samples?.some((s) => s.time > from && s.rate + s.desired > 0)).sort((a, b) => lastSeen(b) - lastSeen(a)).slice(0, colours);
  const shown = revisions.filter((r) => latest.includes(r)).reverse();
  /**
   * @param {string} label
   * @param {(sample: Sample, revision: LiveRevision) => number | undefined} of
   * @param {{dashed?: boolean, steps?: boolean, gaps?: boolean, metric?: string}} [style]
   * @returns {Line[]}
   */
  const lines = (label, of, { dashed, steps, gaps, metric } = {}) => shown.flatMap((r, colour) => (metric && r.metric !== metric ? [] : [{
    label: shown.length > 1 ? `${r.name.replace(`${summary.name}-`, '')} ${label}` : label,
    colour, dashed, steps, points: pointsOf(r, now, (sample) => of(sample, r), gaps ? undefined : 0),
  }]));
  const target = (/** @type {string} */ metric) => lines('target', (s, r) => s.ready * (r.target ?? 0), { dashed: true, steps: true, metric });
  /** @type {[number, number][]} */
  const bands = [];
  for (const { time } of shown.flatMap((r) => r.samples?.filter((s) => s.panicking) ?? []).sort((a, b) => a.time - b.time)) {
    const last = bands.at(-1);
    if (last && time - last[1] < 2 * step) last[1] = time;
    else bands.push([time - step, time]);
  }
  return [
    { title: 'Requests a second', least: 2, format: figure, lines: [...lines('requests', (s) => s.rate), ...target('rps')] },
    { title: 'Latency', least: 0.002, format: latency, note: 'estimated from buckets', lines: [...lines('p95', (s) => s.p95 || undefined, { gaps: true }), ...lines('median', (s) => s.p50 || undefined, { gaps: true, dashed: true })] },
    { title: 'Errors a second', least: 2, format: figure, note: 'status 500 and above', lines: lines('errors', (s) => s.errors) },
    { title: 'Concurrency', least: 2, format: figure, note: 'of all instances', lines: [...lines('under way', (s) => s.concurrency), ...target('concurrency')] },
    { title: 'Instances', least: 2, format: figure, bands, note: 'shaded in panic mode', lines: [...lines('ready', (s) => s.ready, { steps: true }), ...lines('wanted', (s) => s.desired, { steps: true, dashed: true })] },
  ];
}

/** @param {LiveRevision[]} revisions */
function standing(revisions) {
  const routed = revisions.filter((r) => r.routed || r.desired > 0).reverse();
  return card('Scaling now', routed.length === 0 && h('p.faint', {}, 'No revision can run yet.'), h('ul.standing', {}, routed.map((r) => h('li', { 'data-key': r.name },
    h('div', {}, h('b', {}, r.name), badge(r.state), r.samples?.at(-1)?.panicking && r.desired > 0 && badge('panic'),
      r.desired > 0 && h('span.faint', {}, `${r.ready} of ${counted(r.desired, 'instance')}`)),
    h('p', {}, r.why)))));
}

/** @param {LiveRevision[]} revisions */
function decisions(revisions) {
  const changes = revisions.flatMap((r) => (r.changes ?? []).map((change) => ({ ...change, revision: r.name })))
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).reverse().slice(0, changesShown);
  return card('Last scaling decisions', changes.length === 0 && h('p.faint', {}, 'The number of instances has not changed since the server started.'),
    h('ol.decisions', {}, changes.map((c) => h('li', { 'data-key': `${c.revision} ${c.time}` },
      h('time', { datetime: c.time, title: new Date(c.time).toLocaleString() }, timeOfDay(c.time)),
      h(c.to > c.from ? 'b.up' : 'b.down', {}, `${c.from} → ${c.to}`), h('span', {}, c.why), h('span.faint', {}, c.revision)))));
}

/** @type {Tab} */
export function overviewTab({ root }) {
  /** @type {Activity} */
  let activity;
  /** @type {number | undefined} */
  let cursor;
  let minutes = 5;

  function draw() {
    const { now, summary, revisions } = activity;
    const from = now - minutes * 60000;
    const memory = sum(revisions, (r) => r.memory);
    const moveCursor = (/** @type {number | undefined} */ time) => {
      cursor = time;
      draw();
    };
    const choice = (/** @type {number} */ length) => h('button.chip', { 'aria-pressed': String(minutes === length), onclick: () => {
      minutes = length;
      draw();
    } }, `${length} min`);
    patch(root,
      tiles([['Instances', whole(summary.instances ?? 0)], ['Requests a second', figure(summary.rate ?? 0)], ['Latency, p95', summary.p95 ? latency(summary.p95) : '–'],
        ['Errors a second', figure(summary.errors ?? 0), Boolean(summary.errors)], ['Waiting', whole(sum(revisions, (r) => r.queued))], ['Memory', memory ? size(memory) : '–']]),
      h('div.chips', { role: 'group', 'aria-label': 'Time shown' }, [1, 5, 15].map(choice)),
      h('div.charts', {}, chartsOf(activity, from).map((chart) => drawChart(chart, { from, to: now, cursor, moveCursor })), standing(revisions)),
      decisions(revisions));
  }

  return (next) => {
    activity = next;
    draw();
  };
}
