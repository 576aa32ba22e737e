// The event's request and response: Node's own with Express's common members, or Express's.
'use strict';

const http = require('node:http');

class Request extends http.IncomingMessage {
  /** @type {unknown} */
  body;

  get path() {
    return (this.url ?? '').split('?', 1)[0];
  }

  get query() {
    return { ...require('node:querystring').parse((this.url ?? '').slice(this.path.length + 1)) };
  }

  set query(value) {
    Object.defineProperty(this, 'query', { value, writable: true, enumerable: true, configurable: true });
  }

  /** @param {string} name */
  get(name) {
    return this.headers[name.toLowerCase()];
  }

  /** @param {(string | string[])[]} types such as json, text/plain or multipart/* */
  is(...types) {
    const own = (this.headers['content-type'] ?? '').split(';')[0].trim().toLowerCase();
    const [kind, subtype] = own.split('/');
    return types.flat().find((type) => [own, `${kind}/*`, `*/${subtype}`, kind, subtype].includes(type)) ?? false;
  }
}

/**
 * @template {http.IncomingMessage} [R=Request]
 * @extends {http.ServerResponse<R>}
 */
class Response extends http.ServerResponse {
  /** @param {number} code */
  status(code) {
    this.statusCode = code;
    return this;
  }

  /**
   * @param {string | Record<string, string | string[]>} name
   * @param {string | string[]} value
   */
  set(name, value = '') {
    for (const [key, text] of typeof name === 'string' ? [/** @type {const} */ ([name, value])] : Object.entries(name)) this.setHeader(key, text);
    return this;
  }

  /** @param {unknown} value */
  json(value) {
    return endAs(this, 'application/json; charset=utf-8', JSON.stringify(value));
  }

  /** @param {unknown} body */
  send(body = '') {
    if (typeof body === 'string') return endAs(this, 'text/html; charset=utf-8', body);
    return body instanceof Uint8Array ? endAs(this, 'application/octet-stream', body) : this.json(body);
  }
}

/**
 * @param {http.ServerResponse} response
 * @param {string} type
 * @param {string | Uint8Array} body
 */
function endAs(response, type, body) {
  if (!response.hasHeader('Content-Type')) response.setHeader('Content-Type', type);
  return response.end(body);
}

/** @type {((request: Request, response: Response) => void) | undefined} */
let express;

/** @returns {(request: Request, response: Response) => void} what makes a request and a response Express's */
function loadExpress() {
  let file;
  try {
    file = require.resolve('express');
  } catch {
    return () => {}; // the build has warned
  }
  // The one middleware leaves the request unanswered, for the handler.
  const app = require(file)().disable('x-powered-by').use(() => {});
  // Express would keep a query that is already there.
  return (request, response) => app(Object.setPrototypeOf(request, app.request), response);
}

/**
 * @param {Request} request
 * @param {Response} response
 */
function lazyExtensions(request, response) {
  /** @type {{request: Request, response: Response} | undefined} */
  let made;
  const make = () => {
    if (!made) (express ??= loadExpress())(request, response);
    return (made ??= { request, response });
  };
  return {
    get request() { return make().request; },
    set request(value) { make().request = value; },
    get response() { return make().response; },
    set response(value) { make().response = value; },
  };
}

/** @type {(request: Request, response: Response) => object} */
const extensions = process.argv.includes('--express') ? lazyExtensions : (request, response) => ({ request, response });

module.exports = { Request, Response, extensions };
