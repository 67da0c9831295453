import { z } from 'zod';
import { isLocal, isLoopback } from '../../platform/environment.ts';
import type { Manifest } from '../../protocol/manifest.ts';
import { SecretName } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { oneLine, resultOr, schemaOf } from '../tools.ts';

/** One bare address: no name, comma, space or line break, so it can be nothing more in a header. */
export const Address = z
  .string()
  .max(254)
  .regex(/^[\w.!#$&'*+/=?^`{|}~-]+@[A-Za-z\d.-]+$/, 'must be one plain address, such as bob@example.com');
const Line = z
  .string()
  .min(1)
  .max(500)
  .regex(/^[^\p{Cc}]*$/u, 'must be one line');

const Settings = z.strictObject({
  host: z
    .hostname()
    .refine((host) => isLocal() || !isLoopback(host), 'may be loopback only under the emulator'),
  port: z.int().min(1).max(65_535).default(587),
  from: Address,
  fromName: Line.optional(),
  user: Line.optional().describe('Without one, the connector does not sign in.'),
  passwordSecret: SecretName.default('SMTP_PASSWORD'),
  retraction: z
    .string()
    .min(1)
    .max(10_000)
    .default(
      'Please disregard our earlier message. It was sent in error, and we are sorry for the confusion.',
    ),
});
export type Settings = z.infer<typeof Settings>;

const Addresses = z.array(Address).max(50);
export const Mail = z.strictObject({
  to: Addresses.min(1),
  cc: Addresses.optional(),
  subject: Line,
  text: z.string().describe('Plain text.'),
});

const everyone = 'args.to + args.?cc.orValue([])';
const MANIFESTS: Record<string, Manifest> = {
  send: {
    tier: 'T2',
    description: 'Send a plain-text email.',
    schema: schemaOf(Mail),
    party: `\${${everyone}}`,
    undo: {
      tool: 'retract',
      args: {
        to: resultOr('accepted', everyone),
        subject: '${args.subject}',
        messageId: resultOr('messageId', 'null'),
      },
    },
  },
};

export const email: ConnectorType<Settings> = {
  settings: Settings,
  concurrency: 4,
  manifests: () => MANIFESTS,
  notice: ({ kind, text, url }, to) => ({
    tool: 'send',
    args: {
      to: (to ?? '').split(',').map((address) => address.trim()),
      subject: `Palinode: ${kind.replaceAll('_', ' ')}`,
      text: oneLine(text) + (url ? `\n\n${url}` : ''),
    },
  }),
  open: async (settings, home) => (await import('./client.ts')).openEmail(settings, home),
};
