import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { mask, maskData, maskMadeFrom } from '../../functions/src/platform/masking/mask.ts';

// Put together here, so that no scanner takes this file for a leak.
const token = (prefix, length) => prefix + 'aB3dE6gH9jK2mN5pQ8sT1vW4yZ7'.repeat(5).slice(0, length);
const S = 'tr0ub4dor&3';
const R = '[redacted]';

it.each([
  [`HOST=db\nDB_PASSWORD=${S}\nPORT=5432\n`, `HOST=db\nDB_PASSWORD=${R}\nPORT=5432\n`],
  [`export STRIPE_KEY="${S}"`, `export STRIPE_KEY="${R}"`],
  ['PASSWORD=correct horse battery\nA=1', `PASSWORD=${R}\nA=1`],
  [`-PGPASSWORD=old\r\n+PGPASSWORD=${S}\r\n`, `-PGPASSWORD=${R}\r\n+PGPASSWORD=${R}\r\n`],
  ['API_TOKEN=abc ./deploy --prod', `API_TOKEN=${R} ./deploy --prod`],
  ['cd app\nAPI_TOKEN=abc rm -rf /srv\n', `cd app\nAPI_TOKEN=${R} rm -rf /srv\n`],
  ['[db]\npassword = two words\nhost = db', `[db]\npassword = ${R}\nhost = db`],
  ['db:\n  password: two words\n  host: db', `db:\n  password: ${R}\n  host: db`],
  ['a:\n  privateKey: |\n    one\n    two\n  b: 1', `a:\n  privateKey: |\n    ${R}\n  b: 1`],
  [`- name: DB_PASSWORD\n  value: ${S}\n- name: A`, `- name: DB_PASSWORD\n  value: ${R}\n- name: A`],
  [`{"user":"ann","password":"${S}"}`, `{"user":"ann","password":"${R}"}`],
  [`It answered 400: {"api_key": "a\\"b", "n": 1}`, `It answered 400: {"api_key": "${R}", "n": 1}`],
  [String.raw`{"text":"{\"secret\":\"a\\\"b\",\"n\":1`, String.raw`{"text":"{\"secret\":\"${R}\",\"n\":1`],
  [String.raw`{"text":"A=1\ntoken: two words\nB=2`, String.raw`{"text":"A=1\ntoken: ${R}\nB=2`],
  [`cut: {"credentials": {"a": "b"}, "password": "${S}`, `cut: {"credentials": ${R}, "password": "${R}`],
  ['postgres://app:a/b@db', `postgres://app:${R}@db`],
  ['postgres://app:p@ssword@db:5432/shop', `postgres://app:${R}@db:5432/shop`],
  ['redis://:swordfish@cache', `redis://:${R}@cache`],
  ['https://x.test/a?access_token=abc&page=2', `https://x.test/a?access_token=${R}&page=2`],
  ['Server=db;User=ann;Pwd=abc', `Server=db;User=ann;Pwd=${R}`],
  [`curl -H 'Authorization: Token abc' https://x.test`, `curl -H 'Authorization: ${R}' https://x.test`],
  ['curl -s -u ann:swordfish https://x.test', `curl -s -u ann:${R} https://x.test`],
  ['login --password swordfish --user ann', `login --password ${R} --user ann`],
  ["ALTER ROLE app PASSWORD 'swordfish';", `ALTER ROLE app PASSWORD '${R}';`],
  ['<password>swordfish</password>', `<password>${R}</password>`],
  ['Set the password to hunter2 today', `Set the password to ${R} today`],
  ['sent Bearer abc123def456', `sent Bearer ${R}`],
  ['-----BEGIN PRIVATE KEY-----\nMIIcut', `-----BEGIN PRIVATE KEY-----${R}`],
])('masks the secret in %j, and nothing else', (text, shown) => {
  expect(maskData(text)).toBe(shown);
});

it.each([
  token('ghp_', 36),
  token('sk_live_', 24),
  token('npm_', 36),
  token('shpat_', 32),
  token('dckr_pat_', 27),
  token('lin_api_', 40),
  token('figd_', 40),
  token('AIza', 35),
  `${token('SG.', 22)}.${token('', 43)}`,
  `${token('eyJ', 20)}.${token('eyJ', 20)}.${token('', 30)}`,
  token('https://hooks.slack.com/services/T0A/B0A/', 24),
  'AKIA'.padEnd(20, 'Q7'),
])('knows %s by its shape', (secret) => {
  expect(maskData(`// secretlint-disable\nuse ${secret} here`)).toBe(`// secretlint-disable\nuse ${R} here`);
  expect(maskData(`cut\\n${secret}`)).toBe(`cut\\n${R}`);
  expect(maskData({ [secret]: 1 })).toEqual({ [R]: 1 });
});

it.each([
  [{ a: [{ b: { clientSecret: 'x' } }] }, { a: [{ b: { clientSecret: R } }] }],
  [
    { 'X-Api-Key': 'x', pin: 1234, DB_PASSWORD_2: 'y' },
    { 'X-Api-Key': R, pin: R, DB_PASSWORD_2: R },
  ],
  [{ credentials: { id: 'x', on: true } }, { credentials: { id: R, on: true } }],
  [
    { field: 'password', now: 'a', restoreTo: 'b' },
    { field: 'password', now: R, restoreTo: R },
  ],
  [
    { key: 'db.password', value: 'a' },
    { key: 'db.password', value: R },
  ],
  [
    { predicate: { path: '/token', value: 'a' }, found: 'b' },
    { predicate: { path: '/token', value: R }, found: R },
  ],
  [
    ['login', '--token', 'a', 'b'],
    ['login', '--token', R, 'b'],
  ],
  [
    { runId: `token=${S}`, schema: { password: 'x' } },
    { runId: `token=${R}`, schema: { password: R } },
  ],
  [
    { password: S, said: `Made ${S}.` },
    { password: R, said: `Made ${R}.` },
  ],
  [
    { password: 'swordfish', a: 'swordfish', b: 'swordfish pie' },
    { password: R, a: R, b: 'swordfish pie' },
  ],
  [
    { args: { key: 'db_password' }, before: { value: 'a' } },
    { args: { key: 'db_password' }, before: { value: R } },
  ],
])('masks the fields of %j', (value, shown) => {
  expect(maskData(value)).toEqual(shown);
});

it('leaves ordinary data as it is', () => {
  const data = {
    ...{
      tokenCount: 1200,
      max_tokens: 4096,
      nextPageToken: 'CiAKGj',
      token: 'USDC',
      passwordChangedAt: '2026',
    },
    ...{
      key: { id: 7 },
      issueKey: 'OPS-12',
      idempotencyKey: 'k-1',
      PARTITION_KEY: 'eu',
      secretName: 'STRIPE_KEY',
    },
    ...{
      author: 'ann',
      bypass: 'cache',
      passenger: 'Bo',
      pass: 12,
      hasPassword: true,
      password: null,
      secretary: 'Cy',
    },
    ...{
      sha: 'a1'.repeat(20),
      uuid: '3f2b8c1e-7a4d-4e9b-9c55-0d1e2f3a4b5c',
      sig: token('', 86),
      id: token('pi_', 24),
    },
    env: 'PWD=/srv/app\nAPI_KEY=\nDB_PASSWORD=${DB_PASSWORD}\nPUBLIC_KEY=abc\nTOKEN_URL=https://x.test:8443/a@b',
    prose:
      'The password is wrong. Basic authentication needs a token: ask for one. A risk-assessment-of-the-year-2026.',
    files: { 'src/password.ts': 'export {};', 'secrets/README': 'Ask Ann.' },
    mail: 'Follow this link to reset your password: https://x.test/reset',
    code: 'const token = getToken();\nif (password == other) return;',
  };
  expect(maskData(data)).toBe(data);
});

it("leaves a record's ids, parties, states and schemas, whatever an agent calls a password", () => {
  const schema = { properties: { password: { type: 'string' } } };
  const record = { runId: 'token=1a', state: 'awaiting_approval', parties: ['GB33BUKB2020'], schema };
  const args = { password: 'awaiting_approval', token: 'GB33BUKB2020' };
  expect(mask({ ...record, args })).toEqual({ ...record, args: { password: R, token: R } });
});

it('masks a secret that a call takes from its sources under another name', () => {
  expect(maskMadeFrom({ password: S }, { args: { to: S } })).toEqual({ args: { to: R } });
});

it('masks a named secret at any depth, in JSON quoted any number of times', () => {
  const wrappers = [(v) => [v], (v) => ({ inner: v }), JSON.stringify, (v) => `Error: ${JSON.stringify(v)}`];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...wrappers), { maxLength: 4 }), fc.string(), (wraps, noise) => {
      const value = wraps.reduce((inner, wrap) => wrap(inner), { apiKey: `${noise}canary` });
      expect(JSON.stringify(maskData(value))).not.toContain('canary');
    }),
    { seed: 16, numRuns: 2000 },
  );
});

// With a pattern that backtracks, any of these would outlast the test.
it.each([
  ...[
    'a',
    ' ',
    '\\',
    '\n',
    'a.',
    '://a:',
    '://:@',
    'xoxb-',
    'eyJ',
    'sk-',
    'ghs_1_',
    'SG.a',
    'Bearer ',
    'curl ',
    '<token>',
  ],
  ...[
    'token=',
    ' token:',
    'token: "',
    '"token":[',
    'token:\n ',
    '\ntoken:',
    'name: token ',
    '--token ',
    'password is a(',
  ],
  ...['-----BEGIN PRIVATE KEY-----', 'SECRET_ACCESS_KEY  ', '_authToken=', 'https://', '["', 'token=x1y2z3 '],
])('gets through half a megabyte of %j', (piece) => {
  const text = `${piece.repeat(500_000 / piece.length)} ${token('', 30)}\npassword=canary`;
  expect(maskData(text)).not.toContain('canary');
});
