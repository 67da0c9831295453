import { mark, unmark } from './long-number.ts';

/** For the MCP library's transport, whose own parser would round a number such as 9007199254740993. */
export async function exactFetch(
  url: string | URL,
  init?: RequestInit,
  send: (url: string | URL, init: RequestInit) => Promise<Response> = fetch,
): Promise<Response> {
  const body = typeof init?.body === 'string' ? unmark(init.body) : init?.body;
  const response = await send(url, { ...init, body });
  const type = response.headers.get('content-type') ?? '';
  if (!response.ok || !response.body) return response;
  if (/^application\/json/i.test(type)) return new Response(mark(await response.text()), response);
  if (!/^text\/event-stream/i.test(type)) return response;
  const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(markingEvents());
  return new Response(events.pipeThrough(new TextEncoderStream()), response);
}

/** An event's data can span several lines, and is JSON only when they are joined. */
function markingEvents(): TransformStream<string, string> {
  let [rest, afterReturn] = ['', false];
  let data: string[] = [];
  return new TransformStream({
    transform(chunk, out) {
      const [first = '', ...others] = chunk
        .slice(afterReturn && chunk[0] === '\n' ? 1 : 0)
        .split(/\r\n|\r|\n/);
      afterReturn = chunk.endsWith('\r');
      const lines = [rest + first, ...others];
      rest = lines.pop() ?? '';
      for (const line of lines) {
        if (line.startsWith('data:')) data.push(line.replace(/^data: ?/, ''));
        else if (line !== '' || data.length === 0) out.enqueue(`${line}\n`);
        else {
          out.enqueue(`data: ${mark(data.join('\n')).replaceAll('\n', '\ndata: ')}\n\n`);
          data = [];
        }
      }
    },
  });
}
