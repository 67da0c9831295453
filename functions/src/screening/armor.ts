import pLimit from 'p-limit';
import { isLocal } from '../platform/environment.ts';
import { hideKeys } from '../platform/sealed-keys.ts';
import type { ScreeningSettings, ScreenReply, ScreenVerdict } from '../protocol/judgement.ts';
import { type ArmorItem, connectArmor, type Finding } from './armor-client.ts';
import { countWindows, windowsOf } from './windows.ts';

export type Screening = Pick<ScreenReply, 'verdict' | 'reason' | 'matchedIn'>;

type Piece = { kind: NonNullable<Screening['matchedIn']>; item: ArmorItem };

const CALLS_AT_ONCE = 8;
const SEVERITY: Record<ScreenVerdict, number> = { clean: 0, unscreened: 1, matched: 2 };
const CLEAN: Screening = { verdict: 'clean', reason: 'Model Armor found nothing' };

/**
 * Screens a text whole, each fragment alone, and in overlapping windows; and the PDF that it was read
 * from, if any. The worst verdict stands. Never throws: whatever went wrong is `unscreened`.
 */
export async function screenText(
  settings: ScreeningSettings | undefined,
  given: string,
  { fragments = [], pdf }: { fragments?: readonly string[]; pdf?: Uint8Array } = {},
): Promise<Screening> {
  if (!settings) return unscreened('Screening is not configured');
  if (settings.endpoint && !isLocal()) {
    return unscreened('screening.endpoint works only under the emulator');
  }
  // Other secrets stay: Model Armor may be there to find them, and a masked value could hide an instruction.
  const text = hideKeys(given);
  const tooLong = countWindows(text) > settings.maxWindows;
  const pieces = [
    ...(pdf ? [{ kind: 'whole', item: { pdf } } as const] : []),
    ...piecesOf('whole', tooLong ? [] : [text]),
    ...piecesOf('fragment', hideKeys(fragments)),
    ...piecesOf('window', windowsOf(text, settings.maxWindows)),
  ];
  const found = await screenPieces(settings, pieces);
  if (!tooLong) return found;
  return worstOf([
    found,
    unscreened(`The text needs more than ${settings.maxWindows} windows (screening.maxWindows)`),
  ]);
}

/** The first of the worst. */
export function worstOf(screenings: readonly Screening[]): Screening {
  return screenings.reduce(
    (worst, next) => (SEVERITY[next.verdict] > SEVERITY[worst.verdict] ? next : worst),
    CLEAN,
  );
}

export function unscreened(reason: string): Screening {
  return { verdict: 'unscreened', reason };
}

/** Where screening is configured, only the operator's `onUnscreened: allow` lets an outage through. */
export function blocks(settings: ScreeningSettings | undefined, verdict: ScreenVerdict): boolean {
  return verdict === 'matched' || (verdict === 'unscreened' && settings?.onUnscreened === 'block');
}

function piecesOf(kind: Piece['kind'], texts: readonly string[]): Piece[] {
  // A window can end inside a surrogate pair, and protobuf strings must be valid UTF-8.
  return [...new Set(texts)]
    .filter((text) => text.trim() !== '')
    .map((text) => ({ kind, item: { text: text.toWellFormed() } }));
}

async function screenPieces(settings: ScreeningSettings, pieces: Piece[]): Promise<Screening> {
  if (pieces.length === 0) return CLEAN;
  const sanitize = await connectArmor(settings).catch(() => undefined);
  if (!sanitize) return unscreened("Model Armor's client could not start: check its credentials");

  const deadline = Date.now() + settings.timeoutMs;
  let matched = false;
  const screenings = await pLimit(CALLS_AT_ONCE).map(pieces, async ({ kind, item }) => {
    if (matched) return unscreened('Another piece had already matched');
    const finding = await sanitize(item, deadline);
    matched ||= finding.verdict === 'matched';
    return located(finding, kind);
  });
  return worstOf(screenings);
}

function located(finding: Finding, kind: Piece['kind']): Screening {
  if (finding.verdict === 'clean') return CLEAN;
  if (finding.verdict === 'unscreened') return finding;
  const where = { whole: 'the whole', fragment: 'a passage screened alone', window: 'one window of it' }[
    kind
  ];
  return {
    verdict: 'matched',
    matchedIn: kind,
    reason: `Model Armor's ${finding.filter} filter matched ${where}`,
  };
}
