export const REDACTED = '[redacted]';

/**
 * Removes these secrets wherever they stand in a text, and leaves no part of one where two overlap.
 * By Aho and Corasick, so the time taken grows only with the lengths of the secrets and of the text.
 */
export function scrubberOf(secrets: ReadonlySet<string>): (text: string) => string {
  if (secrets.size === 0) return (text) => text;
  // A secret that is part of the mark must not break up the marks that are already there.
  const { advance, longest } = automatonOf([...secrets, REDACTED]);
  return (text) => {
    const found: { from: number; to: number }[] = [];
    for (let state = 0, to = 1; to <= text.length; to++) {
      state = advance(state, text.charCodeAt(to - 1));
      let from = to - (longest[state] as number);
      if (from === to) continue;
      while ((found.at(-1)?.to ?? 0) > from) from = Math.min(from, found.pop()?.from as number);
      found.push({ from, to });
    }
    const kept = found.map(({ from }, i) => text.slice(found[i - 1]?.to ?? 0, from));
    return [...kept, text.slice(found.at(-1)?.to ?? 0)].join(REDACTED);
  };
}

/** A state is a beginning of some word. `longest` is the length of the longest word that it ends with. */
function automatonOf(words: string[]): { advance(state: number, code: number): number; longest: number[] } {
  const edges = new Map<number, Map<number, number>>();
  const fallback = [0];
  const longest = [0];
  const advance = (from: number, code: number): number => {
    const byState = edges.get(code);
    if (!byState) return 0;
    let state = from;
    while (state > 0 && !byState.has(state)) state = fallback[state] as number;
    return byState.get(state) ?? 0;
  };
  // A letter of every word at a time, since a state falls back on a shorter one.
  const growing = words.sort((a, b) => b.length - a.length).map((word) => ({ word, state: 0 }));
  for (let at = 0; growing.length > 0; at++) {
    for (const one of growing) {
      const code = one.word.charCodeAt(at);
      const byState = edges.get(code) ?? new Map<number, number>();
      if (!byState.has(one.state)) {
        const shorter = at === 0 ? 0 : advance(fallback[one.state] as number, code);
        edges.set(code, byState.set(one.state, fallback.length));
        fallback.push(shorter);
        longest.push(longest[shorter] as number);
      }
      one.state = byState.get(one.state) as number;
      if (at + 1 === one.word.length) longest[one.state] = one.word.length;
    }
    while ((growing.at(-1)?.word.length ?? Number.POSITIVE_INFINITY) <= at + 1) growing.pop();
  }
  return { advance, longest };
}
