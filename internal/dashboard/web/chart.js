// Draws lines over time.

import { h } from './dom.js';
import { timeOfDay } from './format.js';

/**
 * @typedef {[time: number, value: number | undefined]} Point the line has a gap where there is no value
 * @typedef {{label: string, colour: number, points: Point[], dashed?: boolean, steps?: boolean}} Line
 * @typedef {{from: number, to: number, cursor?: number, moveCursor: (time?: number) => void}} Span
 * @typedef {{title: string, lines: Line[], format: (value: number) => string, least: number, bands?: [number, number][], note?: string}} Chart
 */

const [width, height, left, right, top, bottom] = [400, 150, 46, 6, 8, 20];

/** Samples are this many milliseconds apart. */
export const step = 2000;

/**
 * Returns a round number whose half is one too.
 * @param {number} value
 */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((digit) => digit * power >= value) ?? 10);
}

/**
 * @param {Line} line
 * @param {number} time
 */
const valueAt = (line, time) => line.points.findLast(([at]) => at <= time)?.[1];

/**
 * @param {Chart} chart
 * @param {Span} span
 */
export function draw({ title, lines, format, least, bands = [], note }, { from, to, cursor, moveCursor }) {
  const most = ceiling(Math.max(least, ...lines.flatMap((line) => line.points.map(([time, value]) => (time >= from && value) || 0))));
  const x = (/** @type {number} */ time) => Math.round(10 * (left + Math.max(0, (time - from) / (to - from)) * (width - left - right))) / 10;
  const y = (/** @type {number} */ value) => Math.round(10 * (height - bottom - (value / most) * (height - top - bottom))) / 10;

  const path = (/** @type {Line} */ line) => line.points.filter(([time]) => time >= from).map(([time, value], i, points) => {
    if (value === undefined) return '';
    if (points[i - 1]?.[1] === undefined) return `M${x(time)} ${y(value)}h0`;
    return line.steps ? `H${x(time)}V${y(value)}` : `L${x(time)} ${y(value)}`;
  }).join('');

  const ticks = [1, 2, 3, 4].map((n) => from + (n * (to - from)) / 5);
  const ago = (/** @type {number} */ seconds) => (seconds % 60 ? `−${seconds}s` : `−${seconds / 60}m`);
  const dots = (/** @type {Line} */ line) => line.points.map(([time, value], i, points) =>
    time >= from && value !== undefined && (points[i - 1]?.[1] ?? points[i + 1]?.[1]) === undefined && h(`circle.colour${line.colour}`, { cx: x(time), cy: y(value), r: line.dashed ? 1.5 : 2.5 }));
  const reading = (/** @type {Line} */ line) => {
    const value = valueAt(line, cursor ?? to);
    return value === undefined ? '–' : format(value);
  };
  const onpointermove = (/** @type {PointerEvent} */ event) => {
    const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
    const share = (((event.clientX - box.left) / box.width) * width - left) / (width - left - right);
    moveCursor(share < 0 ? undefined : from + Math.min(1, share) * (to - from));
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const by = { ArrowLeft: -step, ArrowRight: step }[event.key];
    if (by) moveCursor(Math.min(to, Math.max(from, (cursor ?? to) + by)));
  };

  return h('figure.card.chart', { 'data-key': title },
    h('figcaption', {}, h('h2', {}, title), h('span.faint', {}, cursor ? timeOfDay(cursor) : note)),
    h('svg', {
      viewBox: `0 0 ${width} ${height}`, role: 'img', tabindex: 0, 'aria-label': `${title}. The arrow keys choose a time.`,
      onpointermove, onkeydown, onpointerleave: () => moveCursor(), onblur: () => moveCursor(),
    },
    h('g', {}, bands.filter(([, end]) => end > from).map(([start, end]) => h('rect.band', { x: x(start), width: x(end) - x(start), y: top, height: height - top - bottom }))),
    h('g', {}, [0, most / 2, most].map((value) => [
      h('line.grid', { x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      h('text', { x: left - 6, y: y(value) + 3.5, 'text-anchor': 'end' }, value ? format(value) : 0)])),
    h('g', {}, ticks.map((time) => h('text', { x: x(time), y: height - 4, 'text-anchor': 'middle' }, ago(Math.round((to - time) / 1000)))),
      h('text', { x: width - right, y: height - 4, 'text-anchor': 'end' }, 'now')),
    h('g', {}, lines.map((line) => h(`path.line.colour${line.colour}${line.dashed ? '.dashed' : ''}`, { d: path(line) }))),
    h('g', {}, lines.map(dots), lines.length === 0 && h('text', { x: (left + width) / 2, y: y(most * 0.72), 'text-anchor': 'middle' }, 'Nothing in this time')),
    cursor !== undefined && h('line.cursor', { x1: x(cursor), x2: x(cursor), y1: top, y2: height - bottom })),
    h('ul.legend', {}, lines.map((line) => h(`li.colour${line.colour}${line.dashed ? '.dashed' : ''}`, {}, line.label, ' ', h('b', {}, reading(line))))));
}
