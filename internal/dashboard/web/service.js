// The page of one service or function: its head, and the tab under that.

import { ask, isRefusal, own, pathOf, poll } from './api.js';
import { buildTab } from './builds.js';
import { detailsTab } from './details.js';
import { h, patch } from './dom.js';
import { logsTab } from './logs.js';
import { overviewTab } from './overview.js';
import { revisionsTab } from './revisions.js';
import { kindOf } from './services.js';
import { badge, empty, heading, notice, outsideLink, prose, servicePath } from './widgets.js';

/** @type {Map<string, Tab>} */
const tabs = new Map([['overview', overviewTab], ['revisions', revisionsTab], ['logs', logsTab], ['build', buildTab], ['details', detailsTab]]);

/** The server keeps samples for this many milliseconds. */
const kept = 15 * 60 * 1000;

/**
 * @param {Page} page
 * @param {string} name
 * @param {string} [tab]
 */
export function servicePage(page, name, tab = 'overview') {
  const { root, signal, namespace } = page;
  const [head, body] = [h('div.page'), h('div.page')];
  root.append(head, body);
  const show = (tabs.get(tab) ?? overviewTab)({ ...page, root: body }, name);
  const trail = () => h('nav.trail', { 'aria-label': 'Where you are' }, h('a', { href: '#/services' }, 'Services'), ' / ', namespace);
  /** @type {Map<string, Sample[]>} */
  let samples = new Map();

  /** @param {Summary} summary */
  const drawHead = (summary) => patch(head, trail(),
    heading(name, badge(summary.state), h('span.faint', {}, kindOf(summary)), summary.url && h('span.url', {}, outsideLink(summary.url))),
    summary.message && notice('bad', prose(summary.message), h('a', { href: servicePath(namespace, name, summary.build?.state === 'failed' ? 'build' : 'logs') }, 'See the output')),
    h('nav.tabs', { 'aria-label': 'Views', 'data-key': 'tabs' }, [...tabs.keys()].filter((other) => other !== 'build' || summary.build).map((other) =>
      h('a', { href: servicePath(namespace, name, other), 'aria-current': other === tab && 'page' }, other))));

  poll(signal, 1000, async () => {
    // Revisions are sampled moments apart, so the last seconds are asked for again.
    const after = Math.max(0, ...[...samples.values()].map((list) => (list.at(-1)?.time ?? 0) - 2000));
    /** @type {Activity} */
    let activity;
    try {
      activity = await ask(pathOf(own, namespace, 'services', name, 'activity'), { signal, query: { after: String(after) } });
    } catch (error) {
      if (!isRefusal(error, 404)) throw error;
      patch(head, trail(), heading(name), empty('There is no such service', 'It may have been deleted. It appears here if it is deployed again.'));
      body.hidden = true;
      return;
    }
    for (const revision of activity.revisions) {
      const earlier = samples.get(revision.name) ?? [];
      revision.samples = [...earlier.filter(({ time }) => time > activity.now - kept && time <= after), ...(revision.samples ?? [])];
    }
    samples = new Map(activity.revisions.map((revision) => [revision.name, revision.samples ?? []]));
    body.hidden = false;
    drawHead(activity.summary);
    show(activity);
  });
}
