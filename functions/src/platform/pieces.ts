// A text of many megabytes is hashed and sent in pieces, so that no whole copy of it is made.
import type { Hash, Hmac } from 'node:crypto';

/** A multiple of four, so that base64 can be cut there too. */
const PIECE = 65_536;

/** No piece ends inside a surrogate pair, whose halves would each be encoded as something else. */
export function* piecesOf(text: string): Generator<string> {
  for (let at = 0, end = 0; at < text.length; at = end) {
    end = at + PIECE + ((text.codePointAt(at + PIECE - 1) ?? 0) > 0xffff ? 1 : 0);
    yield text.slice(at, end);
  }
}

export function hashPieces(hash: Hash | Hmac, text: string, encoding: 'utf8' | 'base64' = 'utf8'): string {
  for (const piece of piecesOf(text)) hash.update(piece, encoding);
  return hash.digest('hex');
}
