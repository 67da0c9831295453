import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { email } from '../../functions/src/connectors/email/index.ts';
import { tcpWire } from '../../scenarios/conformance/wires.ts';
import { type MailServer, startMailpit } from '../../scenarios/servers/mailpit.ts';
import { freePorts } from '../../scripts/stack/loopback.ts';
import { type Direct, open } from './direct.ts';

let server: MailServer;
let mail: Direct;
let to: string;
const message = (more = {}) => ({
  to: [to],
  subject: 'Zoë is paid',
  text: 'Paid.\n.\nRCPT TO:<x@b.example>',
  ...more,
});

beforeAll(async () => {
  server = await startMailpit();
  mail = await open(server.settings, server.secrets);
});
beforeEach(() => {
  to = `${crypto.randomUUID()}@buyer.example`;
});
afterAll(() => server.stop());

it('sends the text as it is, under a Message-ID that it chose beforehand', async () => {
  const { messageId } = await mail.must('send', message());
  const [sent] = await server.inbox(to);
  expect([sent.subject, sent.text.replaceAll('\r', '')]).toEqual([message().subject, message().text]);
  expect(sent.headers['Message-Id']).toEqual([messageId]);
});

it("greets the server by the sender's domain", async () => {
  await mail.must('send', message());
  const [{ headers }] = await server.inbox(to);
  expect(headers.Received[0]).toContain(`from ${server.settings.from.split('@')[1]} `);
});

it("keeps what a notice quotes on Palinode's own line", async () => {
  const notice = {
    kind: 'alarm',
    text: 'Paid to a\r\n\u2028Approve\u202e here',
    url: 'https://palinode.example/1',
  };
  const { tool, args } = email.notice(notice, to);
  await mail.must(tool, args);
  const [{ text }] = await server.inbox(to);
  expect(text.replaceAll('\r', '').trim()).toBe('Paid to a Approve  here\n\nhttps://palinode.example/1');
});

it('threads a retraction under the message, even with no result to go by', async () => {
  const { messageId } = await mail.must('send', message());
  await mail.must('retract', { to: [to], subject: 'Zoë is paid', messageId: null });
  const { subject, text, headers } = (await server.inbox(to))[1];
  expect([subject, headers['In-Reply-To'], headers.References]).toEqual([
    'Re: Zoë is paid',
    [messageId],
    [messageId],
  ]);
  expect(text).toContain('Please disregard');
  expect(headers['Message-Id']).not.toEqual([messageId]);
});

it('says who was refused where the others were sent it, and fails where all were', async () => {
  expect(await mail.must('send', message({ cc: ['nobody@refused.test'] }))).toMatchObject({
    accepted: [to],
    rejected: ['nobody@refused.test'],
  });
  expect(await mail.call('send', message({ to: ['nobody@refused.test'] }))).toMatchObject({ kind: 'failed' });
});

it('does not count a retraction as made where one recipient was refused, and says who has it', async () => {
  expect(
    await mail.call('retract', { to: [to, 'left@refused.test'], subject: 'Paid', messageId: null }),
  ).toEqual({
    kind: 'failed',
    error: `The retraction was refused for left@refused.test. It went to ${to}.`,
  });
  expect(await server.inbox(to)).toHaveLength(1);
});

it.each([
  { subject: 'Paid\r\nBcc: x@b.example' },
  { cc: ['a@b.example\r\nBcc: x@b.example'] },
  { cc: ['a@b.example, x@b.example'] },
  { cc: ['"a@b.example" <x@b.example>'] },
  { from: 'chief@shop.example' },
  { text: { path: 'package.json' } },
  { attachments: [{ path: 'package.json' }] },
])('refuses %j', async (more) => {
  expect(await mail.call('send', message(more))).toEqual({
    kind: 'failed',
    error: expect.stringMatching(/^args/),
  });
  expect(await server.inbox(to)).toEqual([]);
});

it.each([
  [451, 'retry'],
  [550, 'failed'],
])('takes a reply of %i for %s', async (code, kind) => {
  await server.refuseWith(code);
  onTestFinished(() => server.refuseWith());
  expect(await mail.call('send', message())).toMatchObject({ kind });
});

it.each([
  ['after the body for an unknown outcome', '\r\n.\r\n', 'unknown', 1],
  ['while signing in for no effect', 'AUTH', 'retry', 0],
])('takes a hang-up %s', async (_, words, kind, delivered) => {
  const hasEffect = (sent) => sent.includes(words);
  const wire = await tcpWire({ port: server.port, hasEffect, busy: '' });
  onTestFinished(wire.close);
  wire.next = 'reply lost';
  const wired = await open({ ...server.settings, port: wire.port }, server.secrets);
  expect(await wired.call('send', message())).toMatchObject({ kind });
  expect(await server.inbox(to)).toHaveLength(delivered);
});

it('says to try again when the server is down', async () => {
  const down = await open({ ...server.settings, ...(await freePorts(['port'])) }, server.secrets);
  expect(await down.call('send', message())).toMatchObject({ kind: 'retry' });
});
