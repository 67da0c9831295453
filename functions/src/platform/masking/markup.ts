// Finds secrets in XML and HTML, where a tag, an attribute or the element before may give the name.
import { isHarmless, isSecretName } from './names.ts';
import type { Span } from './shapes.ts';

/** An opening tag, and the text that follows it. */
const ELEMENT =
  /<(?<tag>[\w:.-]{1,100})(?<attributes>\s[^<>]{0,2000})?>(?:\s{0,80}<!\[CDATA\[(?<data>.*?)(?:\]\]>|$)|(?<content>[^<]*))/dgs;
const NAMING = /\s(?:[\w-]{1,20}:)?(?:name|key|type)=\\?["']([\w.:/-]{1,100})/gi;
const VALUE = /\s(?:[\w-]{1,20}:)?(?:value|content)=(\\?["'])(.*?)\1/dis;

export function markupIn(text: string): Span[] {
  const spans: Span[] = [];
  let announced: string | undefined;
  for (const { groups = {}, indices } of text.matchAll(ELEMENT)) {
    const { tag = '', attributes = '', data, content = '' } = groups;
    const { attributes: [start] = [0], data: inData, content: inContent } = indices?.groups ?? {};
    const inner = (inData ?? inContent) as Span;
    const names = [tag, ...Array.from(attributes.matchAll(NAMING), ([, name = '']) => name)];
    const name =
      names.find(isSecretName) ?? (/^(?:[\w-]*value|string|data)$/i.test(tag) ? announced : undefined);
    const said = (data ?? content).trim();
    // As in `<key>Password</key><string>…</string>` and `<property name="password"><value>…</value>`.
    if (/^(?:[\w-]*name|key)$/i.test(tag))
      announced = !/\s/.test(said) && isSecretName(said) ? said : undefined;
    else announced = said === '' && !attributes.endsWith('/') ? name : undefined;
    if (name === undefined) continue;

    const value = VALUE.exec(attributes)?.indices?.[2];
    const isClosed = data !== undefined || inner[1] === text.length || text.startsWith(`</${tag}`, inner[1]);
    const isEmpty = attributes.endsWith('/') || /^(?:input|meta|button|label|a)$/i.test(tag);
    const span: Span | undefined = value
      ? [start + value[0], start + value[1]]
      : isClosed && !isEmpty
        ? inner
        : undefined;
    if (span && !isHarmless(name, text.slice(...span).trim())) spans.push(span);
  }
  return spans;
}
