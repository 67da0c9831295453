import MailComposer from 'nodemailer/lib/mail-composer';
import SMTPConnection from 'nodemailer/lib/smtp-connection';
import { z } from 'zod';
import { isLoopback } from '../../platform/environment.ts';
import type { Connector, ConnectorHome } from '../connector.ts';
import { connectorOf, fail, type Mishap, type ToolCall, tool, traceOf } from '../tools.ts';
import { Address, Mail, type Settings } from './index.ts';

type Message = z.infer<typeof Mail> & { messageId: string; inReplyTo?: string; references?: string };

type Sent = { messageId: string; accepted: string[]; rejected: string[] };

const Retraction = z.object({
  to: z.array(Address).min(1),
  subject: Mail.shape.subject,
  messageId: z
    .string()
    .regex(/^<[!-;=?-~]{1,250}>$/)
    .nullable(),
});

export async function openEmail(settings: Settings, home: ConnectorHome): Promise<Connector> {
  const { host, port, from, fromName = '', user, retraction } = settings;
  const pass = user && (await home.secret(settings.passwordSecret));
  const domain = from.split('@')[1];
  // Known before the send, so a retraction finds its thread even when the reply was lost.
  const idOf = ({ actionId }: ToolCall, suffix = ''): string =>
    `<${traceOf(home, actionId)}${suffix}@${domain}>`;

  /** Step by step, because only a failure after `send` has begun leaves the outcome unknown. */
  async function send(message: Message, call: ToolCall): Promise<Sent> {
    const headers = { 'Auto-Submitted': 'auto-generated' };
    const bytes = await new MailComposer({ ...message, from: { name: fromName, address: from }, headers })
      .compile()
      .build();
    const envelope = { from, to: [...new Set([...message.to, ...(message.cc ?? [])])] };

    // In a container the client would greet as [127.0.0.1], on which Google's relay, for one, hangs up.
    const smtp = new SMTPConnection({
      name: domain,
      host,
      port,
      secure: port === 465,
      requireTLS: !isLoopback(host),
    });
    const broken = Promise.withResolvers<never>();
    const abort = (): void => broken.reject(call.signal.reason);
    smtp.on('error', broken.reject).on('end', () => broken.reject(new Error('closed')));
    call.signal.addEventListener('abort', abort);
    const step = <T>(
      begin: (done: (error?: Error | null, value?: T) => void) => void,
    ): Promise<T | undefined> =>
      Promise.race([
        broken.promise,
        new Promise<T | undefined>((resolve, reject) =>
          begin((error, value) => (error ? reject(error) : resolve(value))),
        ),
      ]);
    try {
      await step((done) => smtp.connect(done));
      if (user) await step((done) => smtp.login({ user, pass }, done));
      call.commit();
      const sent = await step<{ accepted: string[]; rejected: string[] }>((done) =>
        smtp.send(envelope, bytes, done),
      );
      smtp.quit();
      return { messageId: message.messageId, accepted: sent?.accepted ?? [], rejected: sent?.rejected ?? [] };
    } finally {
      call.signal.removeEventListener('abort', abort);
      smtp.close();
    }
  }

  const tools = {
    send: tool(Mail, (mail, call) => send({ ...mail, messageId: idOf(call) }, call)),
    retract: tool(Retraction, async ({ to, subject, messageId }, call) => {
      const thread = { inReplyTo: messageId ?? idOf(call), references: messageId ?? idOf(call) };
      const reply = /^re:/i.test(subject) ? subject : `Re: ${subject}`;
      const sent = await send(
        { to, subject: reply, text: retraction, messageId: idOf(call, '.retraction'), ...thread },
        call,
      );
      // A server takes a message if it takes any one recipient.
      if (sent.rejected.length === 0) return sent;
      return fail(
        `The retraction was refused for ${sent.rejected.join(', ')}. It went to ${sent.accepted.join(', ')}.`,
      );
    }),
  };
  return connectorOf({ name: 'The mail server', tools, interpret, secrets: [pass] });
}

/** RFC 5321, 4.2.1: a reply of 4xx may be tried again, one of 5xx may not, and neither took the message. */
function interpret(thrown: unknown): Mishap | undefined {
  const { code, command, responseCode, response, message, syscall } = thrown as Record<string, unknown>;
  if (code === 'ETLS' || /certificate/i.test(String(message))) {
    return { kind: 'failed', error: `The mail server offers no trusted TLS: ${message}` };
  }
  if (code === 'EDNS' || syscall === 'connect') {
    return { kind: 'retry', error: 'The mail server could not be reached.', afterMs: 1000 };
  }
  if (code === 'EMESSAGE' && command === 'MAIL FROM') return { kind: 'failed', error: String(message) };
  if (typeof responseCode !== 'number') return undefined;
  const error = `The mail server answered ${response}`;
  // Words said while hanging up answer no command.
  if (command === 'CONN') return { kind: 'unknown', error };
  return responseCode < 500 ? { kind: 'retry', error, afterMs: 2000 } : { kind: 'failed', error };
}
