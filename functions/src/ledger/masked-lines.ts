// An export withholds secrets. A line that had one is a masked copy, which the server signs in place of the original.
import { keyring, signBody } from '../platform/keyring.ts';
import { type Masker, mask } from '../platform/masking/mask.ts';
import { hideKeys } from '../platform/sealed-keys.ts';
import { signatureFault } from '../platform/signatures.ts';
import type { Entry, ExportLine, Signed, StoredPayload } from '../protocol/entry.ts';
import { maskingStatement, payloadFault } from './chain.ts';

type EntryLine = Extract<ExportLine, { type: 'entry' }>;
type CheckpointLine = Extract<ExportLine, { type: 'checkpoint' }>;

/** `masker` is the run's, so that a secret in one payload is also masked where another repeats it. */
export function maskEntries(lines: readonly EntryLine[], masker: Masker): EntryLine[] {
  const contents = lines.map(({ payload }) => (holdsJson(payload) ? parsed(payload.json) : null));
  const masked = masker.mask(contents);
  return lines.map((line, i) => {
    const body = maskBody(line.body);
    // With the salt, a weak password could be guessed from the payload's digest.
    const payload = masked[i] === contents[i] ? line.payload : { json: JSON.stringify(masked[i]), salt: '' };
    if (body === line.body && payload === line.payload) return line;
    return vouchFor({ ...line, runId: hideKeys(line.runId), body, payload }, isGenuine(line));
  });
}

export function maskCheckpoint(line: CheckpointLine): CheckpointLine {
  const body = hideKeys(line.body);
  return body === line.body ? line : vouchFor({ ...line, body }, isGenuine(line));
}

function maskBody(body: string): string {
  const entry = parsed(body);
  const masked = mask(entry);
  return masked === entry ? body : JSON.stringify(masked);
}

function holdsJson(payload: StoredPayload | undefined): payload is { json: string; salt: string } {
  return payload !== undefined && 'json' in payload;
}

/** What has been tampered with may be no JSON, and is masked as the text that it is. */
function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

function isGenuine(line: Signed & { payload?: StoredPayload }): boolean {
  const { publicKeys } = keyring();
  if (signatureFault(line, publicKeys)) return false;
  if (!line.payload) return true;
  const { payload } = parsed(line.body) as Partial<Entry>;
  return payload !== undefined && !payloadFault(payload, line.payload, publicKeys);
}

/** The copy of what was already altered goes unsigned, so that it fails as the original would have. */
function vouchFor<Line extends EntryLine | CheckpointLine>(copy: Line, genuine: boolean): Line {
  if (!genuine) return copy;
  const { sig, keyId } = signBody(maskingStatement(copy));
  return { ...copy, masked: { sig, keyId } };
}
