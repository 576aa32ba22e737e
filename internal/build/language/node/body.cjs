// Reads and parses a request's body.
'use strict';

const { fail } = require('./loading.cjs');

/** @typedef {import('./extensions.cjs').Request} Request */

const megabytes = Number(process.env.REQ_MB_LIMIT || 1);
if (!(megabytes > 0 && megabytes <= 2000)) fail('REQ_MB_LIMIT must be a number of megabytes up to 2000, such as 10.');
const limit = Math.ceil(megabytes * 2 ** 20);

/** A Refusal is an error whose message is for the client. */
class Refusal extends Error {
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
 * Gives {} where there is no body, and for a multipart one, which is left for a library to read.
 * @param {Request} request
 * @returns {Promise<Buffer> | {}}
 */
function readBody(request) {
  const { headers } = request;
  if (!(headers['content-length'] || headers['transfer-encoding']) || /^multipart\//i.test(headers['content-type'] ?? '')) return {};
  return new Promise((resolve, reject) => {
    const inflater = /^(gzip|deflate)$/i.test(headers['content-encoding'] ?? '') ? require('node:zlib').createUnzip() : undefined;
    const source = inflater ? request.pipe(inflater) : request;
    /** @type {Buffer[]} */
    const chunks = [];
    let size = 0;
    const refuse = (/** @type {Refusal} */ refusal) => {
      // The rest is read and dropped, so that the client gets to read the answer.
      request.unpipe().removeAllListeners('data').resume();
      inflater?.destroy();
      reject(refusal);
    };
    source.on('data', (/** @type {Buffer} */ chunk) => {
      if ((size += chunk.length) <= limit) chunks.push(chunk);
      else refuse(new Refusal(413, `The body is over ${megabytes} MB: send less, or raise REQ_MB_LIMIT.\n`));
    });
    source.on('end', () => resolve(Buffer.concat(chunks)));
    for (const stream of [request, inflater]) stream?.on('error', (error) => refuse(new Refusal(400, `The body cannot be read: ${error.message}\n`)));
  });
}

/**
 * @param {Request} request
 * @returns {unknown} the event's data
 */
function parse({ body, headers }) {
  if (!Buffer.isBuffer(body) || body.length === 0) return body;
  if (!/^application\/json\s*(;|$)/i.test(headers['content-type'] ?? '')) return body.toString();
  try {
    return JSON.parse(body.toString().replace(/^\uFEFF/, ''));
  } catch (error) {
    throw new Refusal(500, `The body is not valid JSON: ${/** @type {Error} */ (error).message}\n`);
  }
}

module.exports = { Refusal, parse, readBody };
