// Talks to the API as the viewer.

/** Who is signed in. It lasts as long as the browser's tab. */
export const viewer = { token: '', user: '', server: '', home: 'default', seesAll: false, narrow: false };

/** Tells of 'trouble' with a request that is repeated, whose detail is empty once that has passed, and of 'expired'. */
export const news = new EventTarget();

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {...number} statuses
 */
export const isRefusal = (error, ...statuses) => error instanceof Refusal && statuses.includes(error.status);

/** @param {unknown} error */
export function wordsOf(error) {
  const text = error instanceof Refusal ? error.message : 'the server does not answer';
  if (isRefusal(error, 403) && text.includes(' cannot ')) return `Your roles do not allow this: you${text.slice(text.indexOf(' cannot '))}.`;
  return text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/\.?$/, '.');
}

/**
 * @param {string} group with its version, or v1
 * @param {string} namespace empty for all
 * @param {...(string | number)} rest
 */
export function pathOf(group, namespace, ...rest) {
  const parts = [...(namespace ? ['namespaces', namespace] : []), ...rest].map(encodeURIComponent);
  return `kube/${group === 'v1' ? 'api' : 'apis'}/${group}/${parts.join('/')}`;
}

export const own = 'rouse.dev/v1';
export const serving = 'serving.knative.dev/v1';

/** @typedef {{signal?: AbortSignal, method?: string, body?: unknown, query?: Record<string, string>}} Options */

/**
 * @param {string} path
 * @param {Options} options
 */
async function send(path, { signal, method, body, query }) {
  const headers = { Authorization: `Bearer ${viewer.token}`, 'Content-Type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
  const response = await fetch(query ? `${path}?${new URLSearchParams(query)}` : path, { signal, method, headers, body: JSON.stringify(body) });
  if (response.ok) return response;
  const text = await response.text();
  const refusal = new Refusal(response.status, response.headers.get('Content-Type')?.includes('json') ? JSON.parse(text).message : text.trim());
  if (response.status === 401 && viewer.user) news.dispatchEvent(new Event('expired'));
  throw refusal;
}

/**
 * @template T
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function ask(path, options = {}) {
  return (await send(path, options)).json();
}

/**
 * Yields text as it comes, and first an empty one once the server has agreed.
 * @param {string} path
 * @param {Options} options
 */
export async function* stream(path, options) {
  const reader = (await send(path, options)).body?.pipeThrough(new TextDecoderStream()).getReader();
  yield '';
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) yield part.value;
}

/**
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/**
 * Runs load until signal ends, with a pause between two runs. A tab that nobody sees asks nothing.
 * @param {AbortSignal} signal
 * @param {number} milliseconds
 * @param {() => Promise<void>} load
 */
export async function poll(signal, milliseconds, load) {
  for (let trouble = ''; !signal.aborted; await pause(milliseconds)) {
    const before = trouble;
    // A browser drops its connections when its machine's network changes, as it does for each new instance there.
    const twice = load().catch((error) => (error instanceof TypeError ? pause(300).then(load) : Promise.reject(error)));
    trouble = await twice.then(() => '', (error) => {
      if (!(error instanceof Refusal) && !signal.aborted) console.warn(error);
      return wordsOf(error);
    });
    if ((trouble || before) && !signal.aborted) news.dispatchEvent(new CustomEvent('trouble', { detail: trouble }));
    if (document.hidden) await new Promise((resume) => document.addEventListener('visibilitychange', resume, { once: true, signal }));
  }
}

/**
 * Asks whether the viewer's roles allow something, so that a page offers only that.
 * @param {{verb: string, group: string, resource: string, subresource?: string, namespace?: string, name?: string}} resourceAttributes
 */
export async function may(resourceAttributes) {
  const body = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } };
  /** @type {{status: {allowed: boolean}}} */
  const review = await ask(pathOf(body.apiVersion, '', 'selfsubjectaccessreviews'), { method: 'POST', body });
  return review.status.allowed;
}

/** @param {string} token */
export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new Refusal(400, 'a token is one word, with no spaces or line breaks');
  Object.assign(viewer, { token, user: '' });
  /** @type {{namespace?: string, narrow?: boolean, server?: string}} */
  const session = await ask('session');
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  /** @type {{status: {userInfo: {username: string}}}} */
  const review = await ask(pathOf(body.apiVersion, '', 'selfsubjectreviews'), { method: 'POST', body });
  const user = review.status.userInfo.username;
  // The accounts of `rouse kubeconfig create` are named NAMESPACE.NAME.
  const [, home, account] = /^system:serviceaccount:(?:rouse-users:)?([^:.]+)[:.](.+)$/.exec(user) ?? [];
  const seesAll = await may({ verb: 'list', group: 'rouse.dev', resource: 'summaries' });
  Object.assign(viewer, { user: account ?? user, server: session.server ?? '', home: session.namespace ?? home ?? 'default', seesAll, narrow: Boolean(session.narrow) });
  sessionStorage.setItem('token', viewer.token);
}

export function signOut() {
  sessionStorage.removeItem('token');
  Object.assign(viewer, { token: '', user: '' });
}
