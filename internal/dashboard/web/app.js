// The frame: signing in, the bar at the top, and which page a URL means.

import { isRefusal, news, signIn, signOut, viewer, wordsOf } from './api.js';
import { buildsPage } from './builds.js';
import { h, patch } from './dom.js';
import { lettersPage } from './letters.js';
import { servicePage } from './service.js';
import { namespaces, servicesPage } from './services.js';
import { triggersPage } from './triggers.js';
import { empty, notice, prose } from './widgets.js';

/** @type {Map<string, {title: string, show: (page: Page) => void}>} */
const sections = new Map([
  ['services', { title: 'Services', show: servicesPage }],
  ['builds', { title: 'Builds', show: buildsPage }],
  ['triggers', { title: 'Triggers', show: triggersPage }],
  ['letters', { title: 'Dead letters', show: lettersPage }],
]);

const bar = h('header.bar');
const trouble = h('div.trouble');
const main = h('main', { tabindex: -1 });
let leaving = new AbortController();
let chosenNamespace = '';

const brand = () => [h('img', { src: 'icon.svg', alt: '' }), 'Rouse'];

function switchTheme() {
  const dark = (document.documentElement.dataset.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';
  localStorage.setItem('theme', (document.documentElement.dataset.theme = dark ? 'light' : 'dark'));
}

/** @param {string} section */
function drawBar(section) {
  const onchange = (/** @type {{target: HTMLInputElement}} */ event) => {
    chosenNamespace = event.target.value.trim() || (viewer.seesAll ? '' : viewer.home);
    sessionStorage.setItem('namespace', chosenNamespace);
    history.pushState(null, '', `#/${section}`);
    route();
  };
  const known = h('datalist', { id: 'namespaces' });
  const onfocus = () => patch(known, [...namespaces].sort().map((value) => h('option', { value })));
  bar.replaceChildren(
    h('button.skip', { onclick: () => main.focus() }, 'Skip to the content'),
    h('a.brand', { href: '#/services' }, brand()),
    h('nav', { 'aria-label': 'Sections' }, [...sections].map(([name, { title }]) => h('a', { href: `#/${name}`, 'aria-current': name === section && 'page' }, title))),
    h('input', { type: 'search', list: 'namespaces', 'aria-label': 'Namespace', placeholder: viewer.seesAll ? 'All namespaces' : 'Namespace', value: chosenNamespace, onchange, onfocus }),
    known,
    h('span.user', { title: viewer.server }, viewer.user),
    h('button.quiet', { onclick: switchTheme, 'aria-label': 'Switch between light and dark', title: 'Light or dark' }, '◐'),
    h('button.quiet', { onclick: () => askForToken() }, 'Sign out'));
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  const url = new URL(location.hash.replace(/^#\/*/, '/'), 'http://page');
  const [section, namespace, name, tab] = url.pathname.slice(1).split('/');
  const found = sections.get(section || 'services');
  const page = { root: h('div.page'), signal: leaving.signal, namespace: namespace || chosenNamespace, query: url.searchParams };
  drawBar(found ? section || 'services' : 'services');
  patch(trouble);
  main.replaceChildren(page.root);
  document.title = `${name ?? found?.title ?? 'Not found'} · Rouse`;
  if (section === 'services' && name) servicePage(page, name, tab);
  else if (found) found.show(page);
  else patch(page.root, empty('There is no such page', 'Choose one of the sections above.'));
}

/** @param {string} token */
async function enter(token) {
  try {
    await signIn(token);
  } catch (error) {
    askForToken(isRefusal(error, 401) && wordsOf(error) === 'Unauthorized.' ? 'The token has expired, has been revoked, or is not one of this server’s service accounts.' : wordsOf(error));
    return;
  }
  chosenNamespace = sessionStorage.getItem('namespace') ?? (viewer.seesAll && !viewer.narrow ? '' : viewer.home);
  document.body.replaceChildren(bar, trouble, main);
  route();
}

/** @param {string} [why] */
function askForToken(why) {
  leaving.abort();
  signOut();
  sessionStorage.removeItem('namespace');
  const field = /** @type {HTMLInputElement} */ (h('input', { id: 'token', type: 'password', autocomplete: 'off', required: true }));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    enter(field.value.trim());
  };
  document.title = 'Sign in · Rouse';
  document.body.replaceChildren(h('main.door', {}, h('form.card', { onsubmit },
    h('h1.brand', {}, brand()),
    why ? notice('bad', prose(why)) : null,
    h('p', {}, 'This opens the dashboard signed in, with the rights of your kubeconfig:'),
    h('code', {}, 'rouse dashboard'),
    h('label', { for: 'token' }, 'Or paste a token, such as that in a kubeconfig from ', h('b', {}, 'rouse kubeconfig create'), ':'),
    field, h('button.primary', {}, 'Sign in'))));
  field.focus();
}

function start() {
  const given = /^#token=(.+)$/.exec(location.hash)?.[1];
  if (given) history.replaceState(null, '', '#/services'); // so that it is in no bookmark or shared link
  const token = given ?? sessionStorage.getItem('token');
  if (token) enter(token);
  else askForToken();
}

addEventListener('hashchange', () => {
  if (location.hash.startsWith('#token=')) start();
  else if (viewer.user) {
    route();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
});
addEventListener('keydown', (event) => {
  const search = main.querySelector('input.search');
  if (event.key === '/' && !(event.target instanceof HTMLInputElement) && search instanceof HTMLElement) {
    event.preventDefault();
    search.focus();
  }
});
news.addEventListener('expired', () => askForToken('Your session has ended. Sign in again.'));
news.addEventListener('trouble', (event) => {
  const { detail } = /** @type {CustomEvent<string>} */ (event);
  patch(trouble, detail ? notice('bad', detail, ' This page keeps trying.') : null);
});

const theme = localStorage.getItem('theme');
if (theme) document.documentElement.dataset.theme = theme;
start();
