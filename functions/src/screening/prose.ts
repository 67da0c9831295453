import { isObject, type Json, type JsonObject, own } from '../protocol/json.ts';
import type { ScreeningSettings } from '../protocol/judgement.ts';
import { isGranted } from '../protocol/manifest.ts';
import { holdsStandIn } from '../protocol/values.ts';
import { blocks, type Screening, screenText, unscreened, worstOf } from './armor.ts';

/** Screens the arguments that `screening.prose` lists for this tool. Undefined if it lists none. */
export async function screenProse(
  settings: ScreeningSettings | undefined,
  tool: string,
  args: JsonObject,
): Promise<(Screening & { blocked: boolean }) | undefined> {
  const names = Object.entries(settings?.prose ?? {}).flatMap(([tools, listed]) =>
    isGranted([tools], tool) ? listed : [],
  );
  if (names.length === 0) return undefined;
  const passages = [...new Set(names)].map((name) => stringsIn(own(args, name)).join('\n'));
  const screened = await screenText(settings, passages.join('\n\n'), {
    fragments: passages.length > 1 ? passages : [],
  });
  const isWhole = !names.some((name) => holdsStandIn(own(args, name)));
  const screening = isWhole ? screened : worstOf([screened, unscreened('The text stayed on its worker')]);
  return { ...screening, blocked: blocks(settings, screening.verdict) };
}

function stringsIn(value: Json | undefined): string[] {
  if (typeof value === 'string') return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(stringsIn) : [];
}
