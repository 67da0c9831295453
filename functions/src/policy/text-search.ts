/** Past about this length of the part, `String.includes` can take the product of the two lengths. */
const SHORT = 32;

/** `whole.includes(part)` in linear time, by Knuth, Morris and Pratt. */
export function includesText(whole: string, part: string): boolean {
  if (part.length <= SHORT || part.length > whole.length) return whole.includes(part);
  const fallback = new Uint32Array(part.length + 1);
  const advance = (from: number, code: number): number => {
    let matched = from;
    while (matched > 0 && part.charCodeAt(matched) !== code) matched = fallback[matched] as number;
    return part.charCodeAt(matched) === code ? matched + 1 : 0;
  };
  for (let i = 1; i < part.length; i++) fallback[i + 1] = advance(fallback[i] as number, part.charCodeAt(i));
  let matched = 0;
  for (let i = 0; i < whole.length && matched < part.length; i++)
    matched = advance(matched, whole.charCodeAt(i));
  return matched === part.length;
}
