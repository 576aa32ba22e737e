// Writes figures for people.

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });
const clock = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' });

/** @param {number} value */
export const figure = (value) => threeDigits.format(Math.round(value * 100) / 100);

/** @param {number} value */
export const whole = (value) => value.toLocaleString('en');

/** @param {number} seconds */
export const latency = (seconds) => (seconds >= 1 ? `${figure(seconds)} s` : `${figure(seconds * 1000)} ms`);

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount < 1000 ? figure(amount) : Math.round(amount)} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** @param {string | number} time */
export const timeOfDay = (time) => clock.format(new Date(time));

/** @param {string} time */
export function age(time) {
  const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(time)) / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;

/**
 * Leaves out the codes for a terminal's colours.
 * @param {string} text
 */
export const plain = (text) => text.replace(/\u001b\[[0-9;]*[A-Za-z]/g, ''); // eslint-disable-line no-control-regex

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number | undefined} of
 */
export const sum = (items, of) => items.reduce((total, item) => total + (of(item) ?? 0), 0);
