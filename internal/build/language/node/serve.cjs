// Serves a handler. The flag --express asks for Express's request and response.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const http = require('node:http');
const { Refusal, parse, readBody } = require('./body.cjs');
const { Request, Response, extensions } = require('./extensions.cjs');
const { load } = require('./loading.cjs');
const metrics = require('./metrics.cjs');

const { env } = process;
const context = {
  'function-name': env.FUNC_HANDLER,
  timeout: Number(env.FUNC_TIMEOUT),
  runtime: env.FUNC_RUNTIME,
  'memory-limit': env.FUNC_MEMORY_LIMIT,
};
/** @type {AsyncLocalStorage<(error: unknown) => void>} fails the call that the running code came from */
const calls = new AsyncLocalStorage();

/**
 * @param {import('./loading.cjs').Handler} handler
 * @param {Request} request
 * @param {Response} response
 */
function route(handler, request, response) {
  const { method, path, headers } = request;
  if (method === 'GET' && path === '/healthz') return response.end('OK');
  if (method === 'GET' && path === '/metrics') return response.setHeader('Content-Type', metrics.contentType).end(metrics.text());
  response.setHeader('Access-Control-Allow-Origin', '*');
  if (method === 'OPTIONS') {
    response.setHeader('Access-Control-Allow-Methods', headers['access-control-request-method'] ?? '');
    response.setHeader('Access-Control-Allow-Headers', headers['access-control-request-headers'] ?? '');
    return response.end();
  }
  // Whichever comes first ends the call: its result, or a throw from a callback.
  const began = performance.now();
  let counted = false;
  const count = (/** @type {boolean} */ failed) => {
    if (!counted) metrics.count(`${env.MOD_NAME}-${method}`, (performance.now() - began) / 1000, failed);
    counted = true;
  };
  const failed = (/** @type {unknown} */ error) => {
    count(true);
    answerError(response, error);
  };
  return calls.run(failed, call, handler, request, response).then(() => count(false), failed);
}

/**
 * @param {import('./loading.cjs').Handler} handler
 * @param {Request} request
 * @param {Response} response
 */
async function call(handler, request, response) {
  const { headers, socket } = request;
  request.body = await readBody(request);
  const event = {
    'event-type': headers['event-type'],
    'event-id': headers['event-id'],
    'event-time': headers['event-time'],
    'event-namespace': headers['event-namespace'],
    data: parse(request),
    extensions: extensions(request, response),
  };
  // A response that has begun may have no end, and its handler waits for the event close.
  const callerLeft = () => response.headersSent && !response.writableEnded && response.destroy();
  let result;
  try {
    socket.on('end', callerLeft);
    result = await handler(event, { ...context });
  } finally {
    socket.off('end', callerLeft);
  }
  if (response.writableEnded) return;
  if (response.statusCode < 200) throw new RangeError(`the status must be 200 or above, not ${response.statusCode}`);
  const body = typeof result === 'string' ? result : JSON.stringify(result);
  if (typeof result === 'object' && !response.headersSent && !response.hasHeader('Content-Type')) {
    response.setHeader('Content-Type', 'application/json; charset=utf-8');
  }
  response.end(body);
}

/**
 * @param {Response} response
 * @param {unknown} error
 */
function answerError(response, error) {
  const refusal = error instanceof Refusal ? error : new Refusal(500, 'Internal Server Error');
  if (refusal !== error) console.error('The handler failed:', error);
  if (response.writableEnded) return;
  // Once the status has gone out, only a broken connection can tell the client.
  if (response.headersSent) return void response.destroy();
  for (const name of response.getHeaderNames()) {
    if (!name.startsWith('access-control-')) response.removeHeader(name);
  }
  const headers = { 'Content-Type': 'text/plain; charset=utf-8', 'Content-Length': Buffer.byteLength(refusal.message) };
  response.writeHead(refusal.status, http.STATUS_CODES[refusal.status], headers).end(refusal.message);
}

process.on('SIGTERM', () => setImmediate(() => process.exit(0)));
load().then((handler) => {
  process.on('unhandledRejection', (error) => console.error('A promise was rejected, and nothing awaits it:', error));
  process.on('uncaughtException', (error) => (calls.getStore() ?? console.error)(error));
  const options = { IncomingMessage: Request, ServerResponse: Response, noDelay: true, maxHeaderSize: 1 << 20, requestTimeout: 0, headersTimeout: 0 };
  const server = http.createServer(options, (request, response) => route(handler, request, response));
  // The gateway closes its half when a caller leaves, and takes a closed connection for the end of the call.
  Object.assign(server, { keepAliveTimeout: 0, httpAllowHalfOpen: true });
  server.once('error', (error) => {
    console.error(error.message);
    if (!server.listening) process.exit(1);
  });
  server.listen(Number(env.PORT), '127.0.0.1', 4096);
});
