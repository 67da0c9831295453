import type { Json } from '@protocol/json.ts';

/** Characters that hide, or reorder what is around them, and so could make an approver misread. */
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

export function revealed(text: string): string {
  return text.replace(UNSEEN, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

/** Text from outside, whole and exactly as it is. */
export function Verbatim({ text }: { text: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it can scroll, so the keyboard must reach it
    <pre className="verbatim" tabIndex={0}>
      {revealed(text)}
    </pre>
  );
}

export function JsonBlock({ value }: { value: Json }) {
  return <Verbatim text={JSON.stringify(value, null, 2)} />;
}

export function Value({ of }: { of: Json | undefined }) {
  return of === undefined ? (
    <span className="muted">nothing</span>
  ) : (
    <code>{revealed(JSON.stringify(of))}</code>
  );
}

export function Calls({ calls }: { calls: { tool: string; args: Json }[] }) {
  return (
    <Verbatim text={calls.map(({ tool, args }) => `${tool} ${JSON.stringify(args, null, 2)}`).join('\n')} />
  );
}
