// A service's revisions, and how its requests are shared between them.

import { ask, isRefusal, may, pathOf, poll, Refusal, serving, wordsOf } from './api.js';
import { h, patch } from './dom.js';
import { figure, sum } from './format.js';
import { badge, card, cause, dialog, empty, nothing, notice, outsideLink, since, table } from './widgets.js';

/** Stands for whichever revision is the latest ready one, now and later. */
const latest = '@latest';

/** @typedef {{name: string, revision?: Revision}} Row */

const nameOf = (/** @type {Target} */ target) => target.revisionName ?? latest;
const generationOf = (/** @type {Revision} */ r) => Number(r.metadata.labels?.['serving.knative.dev/configurationGeneration']);

/** @param {Stored<unknown, object> | undefined} object */
export const readiness = (object) => object?.status?.conditions?.find((c) => c.type === 'Ready');

/** @param {Target[]} [targets] */
const sharesOf = (targets = []) => new Map([...Map.groupBy(targets, nameOf)].map(([name, own]) => [name, sum(own, (t) => t.percent)]));

/**
 * Gives each revision its share, as `rouse traffic` does: tags stay, and a target with neither tag nor share goes.
 * @param {Target[]} targets
 * @param {Map<string, number>} shares
 */
function assign(targets, shares) {
  const next = targets.map((target) => ({ ...target, percent: 0 }));
  for (const [name, percent] of shares) {
    const target = next.find((t) => nameOf(t) === name);
    if (target) target.percent = percent;
    else next.push(name === latest ? { latestRevision: true, percent } : { revisionName: name, latestRevision: false, percent });
  }
  return next.filter((target) => target.tag || target.percent > 0);
}

/** @param {Target[]} [targets] */
function splitBar(targets) {
  const shares = [...sharesOf(targets)].filter(([, percent]) => percent > 0).sort(([a], [b]) => b.localeCompare(a));
  return card('Traffic now', shares.length === 0 ? h('p.faint', {}, 'No revision takes requests yet.') : [
    h('svg.split', { viewBox: '0 0 100 1', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      shares.map(([, percent], i) => h(`rect.colour${i % 5}`, { x: sum(shares.slice(0, i), (share) => share[1]), width: percent, height: 1 }))),
    h('ul.legend', {}, shares.map(([name, percent], i) => h(`li.colour${i % 5}`, {}, name, ' ', h('b', {}, `${percent}%`))))]);
}

/** @type {Tab} */
export function revisionsTab({ root, signal, namespace }, name) {
  const path = pathOf(serving, namespace, 'services', name);
  /** @type {Service | undefined} */
  let service;
  /** @type {Revision[] | undefined} */
  let revisions;
  /** @type {LiveRevision[]} */
  let live = [];
  /** @type {{shares: Map<string, number>, base: Target[]} | undefined} what the viewer has typed, and over which split */
  let draft;
  /** @type {{kind: 'good' | 'bad', text: string} | undefined} */
  let outcome;
  /** @type {boolean | undefined} */
  let editable;

  const liveOf = (/** @type {Row} */ row) => live.find((r) => r.name === row.name);
  const shares = () => draft?.shares ?? sharesOf(service?.spec.traffic);
  const usable = (/** @type {Row} */ row) => !row.revision || readiness(row.revision)?.status !== 'False';

  /**
   * @param {Map<string, number>} wanted
   * @param {Target[]} base
   */
  async function save(wanted, base) {
    try {
      /** @type {Service} */
      const now = await ask(path, { signal });
      if (JSON.stringify(now.spec.traffic ?? []) !== JSON.stringify(base)) {
        [service, draft] = [now, undefined];
        throw new Refusal(409, 'someone else has changed the split meanwhile; this is theirs');
      }
      service = await ask(path, { signal, method: 'PATCH', query: { fieldManager: 'rouse' }, body: { metadata: { resourceVersion: now.metadata.resourceVersion }, spec: { traffic: assign(base, wanted) } } });
      [draft, outcome] = [undefined, { kind: 'good', text: wanted.get(latest) ? 'The split is saved.' : 'The split is saved. New revisions get no requests until @latest has a share.' }];
    } catch (error) {
      outcome = { kind: 'bad', text: wordsOf(error) };
    }
    draw();
  }

  /** @param {Row} row */
  function shareField(row) {
    const share = shares().get(row.name) ?? 0;
    if (!editable || !usable(row) && share === 0) return share ? `${share}%` : nothing();
    return [h('input.share', { type: 'number', min: 0, max: 100, step: 1, value: share, 'aria-label': `Share of ${row.name}`, onkeydown: (event) => {
      if (event.key === 'Enter') saveDraft();
    }, oninput: (event) => {
      [draft, outcome] = [draft ?? { shares: shares(), base: service?.spec.traffic ?? [] }, undefined];
      draft.shares.set(row.name, Number(event.target.value));
      draw();
    } }), ' %'];
  }

  /** @param {Row} row */
  function allTo(row) {
    const base = service?.spec.traffic ?? [];
    if (!editable || !usable(row) || sharesOf(base).get(row.name) === 100) return null;
    const older = row.revision && row.name !== service?.status?.latestReadyRevisionName;
    const action = older ? 'Roll back' : row.revision ? 'Pin' : 'Follow';
    const effect = row.revision ? `All requests go to ${row.name}, also after later deploys.` : 'All requests go to the latest ready revision, and move to each new one.';
    return h('button', { 'aria-label': `${action}: ${row.name}`, onclick: async () => {
      if (await dialog(`${action}: ${row.name}`, h('p', {}, effect, ' Tags stay.'), action)) await save(new Map([[row.name, 100]]), base);
    } }, action);
  }

  /** @param {Row} row */
  function about({ revision }) {
    if (!revision) return h('div.faint', {}, `Follows the latest ready revision: ${service?.status?.latestReadyRevisionName ?? 'there is none yet'}`);
    const ready = readiness(revision);
    return ready?.status === 'False' ? cause(ready.message) : h('div.faint', {}, revision.spec.containers[0]?.image);
  }

  /** @param {Row} row */
  function tags(row) {
    return service?.spec.traffic?.filter((t) => t.tag && nameOf(t) === row.name).map(({ tag }) =>
      h('span.tag', {}, outsideLink(service?.status?.traffic?.find((t) => t.tag === tag)?.url ?? '', tag)));
  }

  /** @type {Column<Row>[]} */
  const columns = [
    { title: 'Revision', class: 'wide', cell: (row) => [h('span.name', {}, row.name), row.name === service?.status?.latestReadyRevisionName && h('span.namespace', {}, `also gets the share of ${latest}`), tags(row), about(row)] },
    { title: 'State', cell: (row) => row.revision && badge(usable(row) ? liveOf(row)?.state ?? 'deploying' : 'failing') },
    { title: 'Instances', class: 'number', cell: (row) => row.revision && (liveOf(row)?.ready || nothing()) },
    { title: 'Requests', class: 'number', cell: (row) => row.revision && figure(liveOf(row)?.requests ?? 0) },
    { title: 'Errors', class: 'number', cell: (row) => row.revision && h(liveOf(row)?.errors ? 'span.alarm' : 'span', {}, figure(liveOf(row)?.errors ?? 0)) },
    { title: 'Age', class: 'number', cell: (row) => row.revision && since(row.revision.metadata.creationTimestamp) },
    { title: 'Share', class: 'number', cell: shareField },
    { title: 'Give it 100%', class: 'number', cell: allTo },
  ];
  const list = table(columns, (row) => row.name, draw);

  function faultOf() {
    const values = [...shares().values()];
    const total = sum(values, (share) => share);
    return values.some((share) => !Number.isInteger(share) || share < 0) ? 'Shares are whole numbers from 0.' : total !== 100 && `The shares add up to ${total}, and must add up to 100.`;
  }

  function saveDraft() {
    if (draft && !faultOf()) save(draft.shares, draft.base);
  }

  // A button that was really disabled would lose the focus.
  function editor() {
    const fault = faultOf();
    return h('div.actions', { 'data-key': 'editor' }, h('span.alarm', { role: 'status' }, fault),
      h('button', { 'aria-disabled': String(!draft), onclick: () => {
        draft = undefined;
        draw();
      } }, 'Reset'),
      h('button.primary', { 'aria-disabled': String(!draft || Boolean(fault)), onclick: saveDraft }, 'Save the split'));
  }

  function draw() {
    if (!revisions) return;
    if (!service || revisions.length === 0) {
      patch(root, empty('No revision yet', 'One appears with the first deploy or build that succeeds.'));
      return;
    }
    patch(root, splitBar(service.status?.traffic), outcome && notice(outcome.kind, outcome.text),
      list([{ name: latest }, ...revisions.map((revision) => ({ name: revision.metadata.name, revision }))]),
      editable ? editor() : h('p.faint', {}, 'Your roles do not let you change the split.'));
  }

  poll(signal, 2000, async () => {
    editable ??= await may({ verb: 'patch', group: 'serving.knative.dev', resource: 'services', namespace, name });
    /** @type {{items: Revision[]}} */
    const { items } = await ask(pathOf(serving, namespace, 'revisions'), { signal, query: { labelSelector: `serving.knative.dev/configuration=${name}` } });
    service = await ask(path, { signal }).catch((error) => (isRefusal(error, 404) ? undefined : Promise.reject(error)));
    revisions = items.sort((a, b) => generationOf(b) - generationOf(a));
    draw();
  });
  return (activity) => {
    live = activity.revisions;
    draw();
  };
}
