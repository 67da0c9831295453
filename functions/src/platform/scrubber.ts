export const REDACTED = '[redacted]';

/** Shorter values would match by chance. They are still removed from the fields that hold them. */
export const SHORTEST_SECRET = 4;

/** Arguments can hold only so many secrets longer than this, so each of those is searched for by itself. */
const LONG_SECRET = 64;

/** Short secrets are found in one pass, so that neither their number nor what replaces them adds to the work. */
export function scrubberOf(secrets: ReadonlySet<string>): (text: string) => string {
  const long = [...secrets].filter(({ length }) => length > LONG_SECRET);
  const short = new Set([...secrets, REDACTED].filter(({ length }) => length <= LONG_SECRET));
  const starts = new Set([...short].map((secret) => secret.slice(0, SHORTEST_SECRET)));
  const lengths = [...new Set([...short].map(({ length }) => length))].sort((a, b) => b - a);
  return (whole) => {
    if (secrets.size === 0) return whole;
    const text = long.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), whole);
    let [kept, from] = ['', 0];
    for (let at = 0; at < text.length; at = Math.max(at + 1, from)) {
      if (!starts.has(text.slice(at, at + SHORTEST_SECRET))) continue;
      const length = lengths.find((one) => at + one <= text.length && short.has(text.slice(at, at + one)));
      if (!length) continue;
      kept += text.slice(from, at) + REDACTED;
      from = at + length;
    }
    return kept + text.slice(from);
  };
}
