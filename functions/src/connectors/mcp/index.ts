import { z } from 'zod';
import { SecretName } from '../../protocol/words.ts';
import type { ConnectorType } from '../connector.ts';
import { keyMemoryMs, Receiver } from '../webhook.ts';

const Settings = Receiver.extend({
  tokenSecret: SecretName.optional().describe('Sent as a bearer token.'),
  toolErrors: z
    .enum(['failed', 'unknown'])
    .default('unknown')
    .describe('What `isError` means: failed, only for a server whose tools never fail halfway.'),
});
export type Settings = z.infer<typeof Settings>;

/** It brings no manifests: a server's own annotations are not trusted. */
export const mcp: ConnectorType<Settings> = {
  settings: Settings,
  concurrency: 8,
  deduplicatesMs: keyMemoryMs,
  open: async (settings, home) => (await import('./client.ts')).openMcp(settings, home),
};
