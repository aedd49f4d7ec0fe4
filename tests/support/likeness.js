// Whether what this tree says is what a release said: it may add keys and abilities, and its ids and times are its own.

import assert from 'node:assert/strict';

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const MEASURED = /^(at|.*_at|.*At|ttl_ms|age_ms|expiresIn)$/;
const FREE = new Set(['detail', 'message', 'host', 'agent', 'id', 'reply_to', 'replay_id']);
const RETYPED = new Set(['pendingClaims']); // The changelog tells of each.

export function recordingMatcher() {
  const ids = new Map();

  function check(now, then, path = '') {
    const key = path.split('.').at(-1);
    if (FREE.has(key) || RETYPED.has(key)) return assert.notEqual(now, undefined, `${path} is missing`);
    if (MEASURED.test(key)) return assert.equal(typeof now, typeof then, path);
    if (then === null || typeof then !== 'object') {
      if (typeof then === 'string' && then.match(UUID)?.[0] === then && !ids.has(then)) ids.set(then, now);
      return assert.equal(now, ids.get(then) ?? then, `${path} was ${then}, and is ${now}`);
    }
    if (key === 'can')
      return assert.deepEqual(
        then.filter((one) => !now.includes(one)),
        [],
        `${path} has lost some`,
      );
    if (Array.isArray(then)) assert.equal(now?.length, then.length, `the length of ${path}`);
    for (const [name, value] of Object.entries(then)) check(now?.[name], value, `${path}.${name}`);
  }

  // A recorded value, with the ids that have been seen in place of the recorded ones.
  const translate = (value) => JSON.parse(JSON.stringify(value).replace(UUID, (id) => ids.get(id) ?? id));
  return { check, translate };
}
