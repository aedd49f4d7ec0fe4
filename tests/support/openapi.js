// An HTTP client that holds every answer, and every request that succeeds, to our OpenAPI documents, or to those of the
// checkout in TEST_TREE.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import Ajv from 'ajv/dist/2020.js';
import { ROOT, seed } from './processes.js';

const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

// Game engines write these for what is unset.
const isUnset = (value) => ['null', '""', '0', '[]', '{}'].includes(JSON.stringify(value));

// What is left of a request without the optional keys that are unset, and without those that its schema does not know,
// which are added to `ignored`.
function asRead(document, given, value, ignored) {
  const schema = given.$ref ? document.components.schemas[given.$ref.split('/').pop()] : given;
  const { items, properties, additionalProperties, required = [] } = schema;
  if (Array.isArray(value) && items) return value.map((item) => asRead(document, items, item, ignored));
  if (!isObject(value) || !(properties || isObject(additionalProperties))) return value;
  const read = [];
  for (const [key, member] of Object.entries(value)) {
    if (!properties) {
      if (!isUnset(member)) read.push([key, asRead(document, additionalProperties, member, ignored)]);
    } else if (!Object.hasOwn(properties, key)) {
      if (!isUnset(member)) ignored.push(key);
    } else if (required.includes(key) || !isUnset(member)) {
      read.push([key, asRead(document, properties[key], member, ignored)]);
    }
  }
  return Object.fromEntries(read);
}

export function contract(name) {
  const document = JSON.parse(fs.readFileSync(`${process.env.TEST_TREE ?? ROOT}/docs/openapi/${name}.json`, 'utf8'));
  // Every suite pays for this, so validators that will run a few times are not optimised.
  const ajv = new Ajv({ strict: false, code: { optimize: false } });
  ajv.addSchema({ components: document.components }, name);
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      name: `${method.toUpperCase()} ${path}`,
      pattern: new RegExp(`^${method.toUpperCase()} ${path.replace(/{\w+}/g, '[^/]+')}(\\?|$)`),
    })),
  );
  const untried = new Set(operations.map((operation) => operation.name));
  const compiled = new Map();

  function validate(content, value, what) {
    const [{ schema }] = Object.values(content);
    if (!compiled.has(schema)) {
      compiled.set(schema, ajv.compile(JSON.parse(JSON.stringify(schema).replaceAll('"#/', `"${name}#/`))));
    }
    const valid = compiled.get(schema);
    assert.ok(
      valid(value),
      `${what} does not fit ${name}.json: ${JSON.stringify(valid.errors?.[0])} in ${JSON.stringify(value)}`,
    );
  }

  const find = (method, path) => operations.find(({ pattern }) => pattern.test(`${method} ${path}`));

  function checkRequest({ name: route, requestBody }, text, answer) {
    if (!requestBody) return;
    const [{ schema }] = Object.values(requestBody.content);
    const request = JSON.parse(text?.trim() || 'null') ?? {};
    if (answer.body?.ownerKind === 'player') delete request.playerId; // The token says who it is.
    const ignored = [];
    validate(requestBody.content, asRead(document, schema, request, ignored), `the request to ${route}`);
    // Discovery warns of a key that it ignores, so one that it takes in silence is missing from the file. A ticket that
    // is posted again has only the warnings of its first post.
    if (name === 'sdk' || request.ticketId || answer.body?.warnings || answer.headers.has('fleet-warnings')) return;
    assert.deepEqual(ignored, [], `${route} took keys that ${name}.json lacks`);
  }

  function check(method, path, status, answer) {
    const operation = find(method, path);
    if (!operation) return assert.ok(status >= 400, `${method} ${path} is not in ${name}.json`);
    untried.delete(operation.name);
    assert.ok(status >= 400 || operation.responses[status], `${operation.name} is not documented to answer ${status}`);
    const { content } = operation.responses[status] ?? document.components.responses.Error;
    if (content) validate(content, answer, `the answer to ${operation.name}`);
  }

  async function call(base, method, path, body, headers = {}) {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    seed(name, `${method} ${path}\n${text ?? ''}`);
    const response = await fetch(base + path, { method, body: text, headers });
    const answer = { status: response.status, headers: response.headers, text: await response.text() };
    const type = response.headers.get('content-type');
    if (type === 'application/x-ndjson') {
      answer.lines = answer.text
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    } else {
      answer.body = type === 'application/json' ? JSON.parse(answer.text) : answer.text;
    }
    for (const value of answer.lines ?? [answer.body]) check(method, path, answer.status, value);
    if (response.ok) checkRequest(find(method, path), text, answer);
    return answer;
  }

  return { call, check, untried, document, operations };
}

// Gathers an NDJSON stream, as Node's fetch reads it, in `lines`.
export async function follow(url, headers) {
  const abort = new AbortController();
  const response = await fetch(url, { headers, signal: abort.signal });
  assert.equal(response.status, 200);
  const stream = { lines: [], ended: false, close: () => abort.abort() };
  (async () => {
    let unread = '';
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (unread + piece).split('\n');
      unread = lines.pop();
      stream.lines.push(...lines.map((line) => JSON.parse(line)));
    }
  })()
    .catch(() => {})
    .then(() => (stream.ended = true));
  return stream;
}
