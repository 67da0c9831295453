// The other tools that an undo can use, and where their arguments come from.
import type { Observe } from '../../../functions/src/protocol/manifest.ts';
import { pairTools } from '../../../functions/src/warden/classifier/pairing.ts';
import { signOfChange } from './changes.ts';
import { fieldOf, nounsIn, recordIn, type SeenTool, subjectOf, templatesOf } from './seen.ts';

/** For each argument of a call, the expression that gives it. */
export type Sources = Map<string, string>;

export const ID = /(^|_)id$|[a-z]Id$/;
/** These say where a thing is, so a call that left one out could reach another thing of the same name. */
const SCOPE =
  /(^|_)id$|[a-z]Id$|^(namespace|project|workspace|tenant|owner|repo|branch|database|schema|table|region|bucket)$/;
const PARTIAL = ['summary', 'preview', 'snippet', 'excerpt', 'metadata', 'stat', 'history', 'search'];
const MOST_CANDIDATES = 6;

/** The tools whose names fit, the best first. */
export function partnersOf(tool: SeenTool, role: 'inverse' | 'reader', tools: SeenTool[]): SeenTool[] {
  const subject = subjectOf(tool);
  let rest = tools.filter((other) => {
    const words = nounsIn(other.tool);
    const isPartial = role === 'reader' && words.some((word) => PARTIAL.includes(word));
    const isRelated = subject.length === 0 || words.some((word) => subject.includes(word));
    return other.tool !== tool.tool && isRelated && !isPartial && !(role === 'reader' && signOfChange(other));
  });
  const found: SeenTool[] = [];
  while (found.length < MOST_CANDIDATES) {
    const name = pairTools([tool, ...rest])[0]?.[role];
    if (name === tool.tool) return [tool];
    const partner = rest.find((other) => other.tool === name);
    if (!partner) break;
    found.push(partner);
    rest = rest.filter((other) => other !== partner);
  }
  return found;
}

/** Undefined unless all that `other` requires is in every call of `tool`, or, with `result`, is known to be in that. */
export function sourcesFor(other: SeenTool, tool: SeenTool, { result = false } = {}): Sources | undefined {
  const sources: Sources = new Map();
  for (const field of other.required) {
    const given = tool.required.includes(field) && tool.fields.has(field);
    const source = given ? fieldOf('args', field) : result && productOf(tool, field);
    if (!source) return undefined;
    sources.set(field, source);
  }
  if (sources.size === 0) return undefined;
  for (const field of other.fields.keys()) {
    if (!sources.has(field) && tool.fields.has(field) && SCOPE.test(field))
      sources.set(field, fieldOf('args', field, true));
  }
  return sources;
}

function productOf(tool: SeenTool, field: string): string | undefined {
  if (!tool.result) return undefined;
  const { record, path } = recordIn(tool.result);
  const isOwnId = (name: string): boolean =>
    ID.test(name) && nounsIn(name).every((word) => word === 'id' || subjectOf(tool).includes(word));
  const name = record.fields.has(field) ? field : isOwnId(field) && [...record.fields.keys()].find(isOwnId);
  return name ? [...path, name].reduce((variable, step) => fieldOf(variable, step), 'result') : undefined;
}

export function usesResult(sources: Sources): boolean {
  return [...sources.values()].some((source) => source.startsWith('result'));
}

/** Through the worker's own `palinode.read`, so that "not found" is a state. */
export function observeWith(reader: SeenTool, sources: Sources): Observe {
  const { path = [] } = reader.result ? recordIn(reader.result) : {};
  const at = path.map((name) => `/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  return {
    tool: 'palinode.read',
    args: { tool: reader.tool, args: templatesOf(sources) },
    ...(at && { at }),
  };
}
