import { createHash } from 'node:crypto';
import { hashPieces } from '../platform/pieces.ts';
import { PalinodeError } from '../protocol/errors.ts';
import type { DocumentType, ScreenRequest } from '../protocol/judgement.ts';
import { LIMITS } from '../protocol/limits.ts';

/** A file stays in base64, as Gemini takes it: each further copy can be 10 MB. */
export type Content = { text: string } | { mimeType: DocumentType; size: number; base64: string };

/** How each kind of file begins, read as Latin-1. A PDF's header may follow other bytes. */
const SIGNATURES: Record<DocumentType, (start: string) => boolean> = {
  'application/pdf': (start) => start.includes('%PDF-'),
  'image/png': (start) => start.startsWith('\x89PNG'),
  'image/jpeg': (start) => start.startsWith('\xff\xd8\xff'),
  'image/webp': (start) => start.startsWith('RIFF') && start.startsWith('WEBP', 8),
};

/** Refuses what is too large, or is not what it claims to be, before any service is paid to look at it. */
export function contentOf({ text = '', document }: ScreenRequest): Content {
  if (!document) {
    refuseOversize(Buffer.byteLength(text));
    return { text };
  }
  const { mimeType, base64 } = document;
  // Node's decoder skips what it does not know, and stops at padding, so it would screen only a part.
  if (/[^\w+/=\s-]|=\s*[^=\s]/.test(base64))
    throw new PalinodeError('invalid_request', 'document.base64: is not base64');
  const isStandard = base64.length % 4 === 0 && !/[\s_-]|===/.test(base64);
  const standard = isStandard ? base64 : Buffer.from(base64, 'base64').toString('base64');
  const size = Buffer.byteLength(standard, 'base64');
  refuseOversize(size);
  if (!SIGNATURES[mimeType](Buffer.from(standard.slice(0, 1368), 'base64').toString('latin1', 0, 1024))) {
    throw new PalinodeError('invalid_request', `document: its bytes are not ${mimeType}`);
  }
  return { mimeType, size, base64: standard };
}

/** SHA-256 of the text, or of the file's bytes. */
export function digestOf(content: Content): string {
  const hash = createHash('sha256');
  return 'text' in content ? hashPieces(hash, content.text) : hashPieces(hash, content.base64, 'base64');
}

function refuseOversize(bytes: number): void {
  if (bytes > LIMITS.documentBytes) {
    throw new PalinodeError('too_large', `The document has ${bytes} bytes, over the limit of 10 MB.`);
  }
}
