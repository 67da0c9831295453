import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { CATALOG } from '../../functions/src/connectors/catalog.ts';
import { type SlackServer, startSlack } from '../../scenarios/servers/slack.ts';
import { answering, type Direct, open } from './direct.ts';

let server: SlackServer;
let slack: Direct;
let channel: string;

beforeAll(async () => {
  server = await startSlack();
  slack = await open(server.settings, server.secrets);
});
beforeEach(async () => {
  channel = await server.newChannel();
});
afterAll(() => server.stop());

const findPost = (more = {}) =>
  slack.must('find_post', { channel, actionId: 'action', since: Date.now(), ...more });

async function against(answer) {
  const { url, requests } = await answering(answer);
  return { requests, ...(await open({ type: 'slack', url: `${url}/` }, server.secrets)) };
}

/** A channel that can be read, where every post gets this answer. */
const posting = (answer) => against(({ line }) => (line.includes('/chat.') ? answer : [200, { ok: true }]));

describe('a post', () => {
  it("keeps an agent's mentions and links as text", async () => {
    await slack.must('post', { channel, text: '<!channel> <@U1> & <https://a.example|pay here>' });
    expect(await server.texts(channel)).toEqual([
      '&lt;!channel&gt; &lt;@U1&gt; &amp; &lt;https://a.example|pay here&gt;',
    ]);
  });

  it('asks Slack to link no name, and is tagged with a type that has no dot', async () => {
    const { must, requests } = await posting([200, { ok: true, ts: '1.000100' }]);
    expect(await must('post', { channel, text: '@here' })).toEqual({ ts: '1.000100', text: '@here' });
    const sent = Object.fromEntries(new URLSearchParams(requests.at(-1).body));
    expect(sent).toMatchObject({ parse: 'none', link_names: 'false', unfurl_links: 'false' });
    expect(JSON.parse(sent.metadata).event_type).toMatch(/^\w+$/);
  });

  it('is found behind more than a page of later messages', async () => {
    const { ts } = await slack.must('post', { channel, text: 'Paid' });
    await Promise.all(
      Array.from({ length: 205 }, () => server.person.chat.postMessage({ channel, text: 'Paid' })),
    );
    expect(await findPost()).toEqual({ ts });
    expect(await findPost({ actionId: 'another' })).toBeNull();
  });

  it('is found, and deleted, in a thread', async () => {
    const { ts: threadTs } = await server.person.chat.postMessage({ channel, text: 'Is it paid?' });
    const { ts } = await slack.must('post', { channel, threadTs, text: 'Yes' });
    expect(await findPost({ threadTs })).toEqual({ ts });
    expect(await slack.must('delete', { channel, ts })).toEqual({ deleted: true });
    expect(await slack.must('message', { channel, ts })).toEqual({ exists: false });
  });

  it('is found where it answered a reply, which Slack puts under the parent', async () => {
    const { ts: parent } = await server.person.chat.postMessage({ channel, text: 'Is it paid?' });
    const { ts: threadTs } = await server.person.chat.postMessage({
      channel,
      thread_ts: parent,
      text: 'Well?',
    });
    const { ts } = await slack.must('post', { channel, threadTs, text: 'Yes' });
    expect(await findPost({ threadTs })).toEqual({ ts });
  });

  it('is refused in a thread that is not there, which Slack would put in the channel', async () => {
    expect(await slack.call('post', { channel, threadTs: '1.000100', text: 'Yes' })).toEqual({
      kind: 'failed',
      error: 'args.threadTs: the channel has no such message.',
    });
    expect(await server.texts(channel)).toEqual([]);
  });

  it('is refused where the token could not read it back, as in a direct message without im:history', async () => {
    server.withhold(channel, 'im:history', ['history']);
    expect(await slack.call('post', { channel, text: 'Paid' })).toEqual({
      kind: 'failed',
      error: 'Slack answered missing_scope. The token needs the scope im:history.',
    });
  });

  it('is undone in a channel, and refused in a thread, where the token may not read threads', async () => {
    server.withhold(channel, 'channels:history', ['replies']);
    const { ts } = await slack.must('post', { channel, text: 'Paid' });
    expect(await slack.call('post', { channel, threadTs: ts, text: 'Twice' })).toMatchObject({
      kind: 'failed',
    });
    const place = { channel, ts, inThread: false };
    await slack.must('delete', place);
    expect(await slack.must('message', place)).toEqual({ exists: false });
  });

  it.each([
    ['its text', { text: 'Paid in part' }],
    ['only its blocks', { text: 'Paid', blocks: [{ type: 'divider' }] }],
  ])('stays where %s was edited, whether or not its reply was lost', async (_, edit) => {
    const { ts, ...stored } = await slack.must('post', { channel, text: 'Paid' });
    await server.bot.chat.update({ channel, ts, ...edit });
    for (const expected of [stored, { sent: 'Paid' }, {}])
      expect(await slack.call('delete', { channel, ts }, { expected })).toMatchObject({ kind: 'conflict' });
    expect(await server.texts(channel)).toEqual([edit.text]);
  });

  it('is rehearsed after the undo of its own update', async () => {
    const { ts, content } = await slack.must('post', { channel, text: 'Due' });
    const updated = await slack.must('update', { channel, ts, text: 'Paid' });
    const restore = { tool: 'restore', args: { channel, ts, fields: { content } }, expected: updated };
    const remove = { tool: 'delete', args: { channel, ts }, expected: { content } };
    expect(await slack.must('rehearse', { calls: [restore, remove] })).toEqual([null, null]);
    expect(await slack.must('rehearse', { calls: [remove] })).toMatchObject([{ kind: 'conflict' }]);
    expect(await server.texts(channel)).toEqual(['Paid']);
  });

  it.each([
    ['outside the listed channels', { channel: 'C0ELSEWHERE' }],
    ['that Slack would split', { text: '&'.repeat(801) }],
    ['with a ts that is a number', { threadTs: 1700000000.0001 }],
  ])('%s is refused', async (_, more) => {
    const confined = await open({ ...server.settings, channels: [channel] }, server.secrets);
    expect(await confined.call('post', { channel, text: 'Paid', ...more })).toEqual({
      kind: 'failed',
      error: expect.stringMatching(/^args|^The text/),
    });
    expect(await server.texts(channel)).toEqual([]);
  });

  it.each([
    [[200, { ok: false, error: 'channel_not_found' }], { kind: 'failed' }],
    [[200, { ok: false, error: 'invalid_auth' }], { kind: 'failed' }],
    [[200, { ok: false, error: 'fatal_error' }], { kind: 'unknown' }],
    [[200, { ok: false, error: 'internal_error' }], { kind: 'unknown' }],
    [[200, { ok: false, error: 'something_new' }], { kind: 'unknown' }],
    [[503, {}], { kind: 'unknown' }],
    [[408, {}], { kind: 'unknown' }],
    [[499, {}], { kind: 'unknown' }],
    [[429, {}, { 'retry-after': '30' }], { kind: 'retry', afterMs: 30_000 }],
    [[429, {}], { kind: 'retry', afterMs: 1000 }],
    [undefined, { kind: 'unknown' }],
  ])('answered %j is %j, and sent only once', async (answer, outcome) => {
    const { call, requests } = await posting(answer);
    expect(await call('post', { channel, text: 'Paid' }, answer ? {} : { withinMs: 2000 })).toMatchObject(
      outcome,
    );
    expect(requests.filter(({ line }) => line.includes('/chat.'))).toHaveLength(1);
  });
});

describe('a message', () => {
  it("is not deleted where it is someone else's", async () => {
    const { ts } = await server.person.chat.postMessage({ channel, text: 'Mine' });
    expect(await slack.call('delete', { channel, ts })).toEqual({
      kind: 'failed',
      error: 'Slack answered cant_delete_message.',
    });
  });

  it.each([
    { ok: true, messages: [{ ts: '1.000100', subtype: 'tombstone', text: 'This message was deleted.' }] },
    { ok: false, error: 'thread_not_found' },
  ])('is gone where Slack says %j', async (body) => {
    const { must } = await against(({ line }) => [200, line.includes('history') ? { ok: true } : body]);
    expect(await must('message', { channel, ts: '1.000100' })).toEqual({
      exists: false,
    });
  });

  it('is not taken for gone where its channel cannot be read', async () => {
    expect(await slack.call('message', { channel: 'C0ELSEWHERE', ts: '1.000100' })).toMatchObject({
      kind: 'failed',
    });
  });

  it('is not plain where its text is too long for an edit', async () => {
    const { ts } = await server.bot.chat.postMessage({ channel, text: 'é'.repeat(2001) });
    expect(await slack.must('message', { channel, ts })).toMatchObject({ plain: false });
  });

  it('gets its text back from a contract of the first release', async () => {
    const { ts } = await server.bot.chat.postMessage({ channel, text: 'Paid' });
    await slack.must('restore', { channel, ts, fields: { text: 'Due' } }, { expected: { text: 'Paid' } });
    expect(await server.texts(channel)).toEqual(['Due']);
  });

  it('with blocks is not plain, since its text would not restore them', async () => {
    const { ts } = await server.bot.chat.postMessage({ channel, text: 'Due', blocks: [{ type: 'divider' }] });
    expect(await slack.must('message', { channel, ts })).toMatchObject({ plain: false });
  });
});

it('lets nothing that a notice quotes mention, link, format or begin a line', async () => {
  const { must, requests } = await against(() => [200, { ok: true, ts: '1.000001' }]);
  const { tool, args } = CATALOG.slack.notice({ text: '<!here> @channel\n~stays done~ a.example' }, channel);
  await must(tool, args);
  expect(Object.fromEntries(new URLSearchParams(requests[0].body))).toMatchObject({
    text: '&lt;!here&gt; @channel ~stays done~ a.example',
    mrkdwn: 'false',
    parse: 'none',
    link_names: 'false',
    unfurl_links: 'false',
  });
});

it('cuts a long notice to one message, and keeps its link', async () => {
  await slack.must('notice', { channel, text: '<'.repeat(5000), url: 'https://palinode.example/?a=1&b=2' });
  const [text] = await server.texts(channel);
  expect(text).toMatch(/^(&lt;)+…\n<https:\/\/palinode.example\/\?a=1&amp;b=2\|Open in Palinode>$/);
  expect(text.length).toBeLessThanOrEqual(4000);
});
