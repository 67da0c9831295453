// A tool can list in its first sentence and clear in its second. Nothing checks a read, so one sign of change is enough.
import { isObject, type Json } from '../../../functions/src/protocol/json.ts';
import { CREATE, DESTROY, UPDATE } from '../../../functions/src/warden/classifier/families.ts';
import { singular, vocabulary, wordsOf } from '../../../functions/src/warden/classifier/words.ts';
import type { SeenTool } from './seen.ts';

const CHANGES = new Set([
  ...[CREATE, DESTROY, UPDATE].flatMap(({ verbs }) => [...verbs]),
  ...vocabulary(`ack acknowledge advance archive assign cancel claim clear close consume delete dequeue discard
    dismiss drain drop fix flush increment insert invalidate lock mark move overwrite persist pop prune
    purge remove reserve reset revoke rotate save send store truncate write`),
]);
/** After one of these, a word is something that the tool does. */
const LEADS = vocabulary(`also and then or but will may can it which optionally automatically additionally
  permanently true`);
const BEING = vocabulary('is are be get gets');
/** After a word that could be a verb, these show that it is a noun, or advice to the caller. */
const NO_OBJECT = vocabulary('of to for on in by from is are if when time date at id count history status');
const CHOOSES = /^(action|operation|op|mode|command|method)$/i;
const LONGEST = 4000;

/** What in a tool's description or arguments speaks of changing something, if anything does. */
export function signOfChange({ description, args, fields, listed }: SeenTool): string | undefined {
  const said = changeIn(description ?? '', false);
  if (said) return `its description says "${said}"`;
  const schemas = listed && isObject(args) && isObject(args.properties) ? args.properties : {};
  for (const [name, { types }] of fields) {
    const schema = schemas[name];
    const { description: about, enum: choices } = isObject(schema) ? schema : ({} as Record<string, Json>);
    const isSwitch = types.length === 0 || types.includes('boolean');
    const names = [
      ...(isSwitch ? [name] : []),
      ...(CHOOSES.test(name) && Array.isArray(choices) ? choices.map(String) : []),
    ];
    const word = names.map(orderIn).find(Boolean) ?? changeIn(String(about ?? ''), isSwitch);
    if (word) return `its argument ${name} says "${word}"`;
  }
  return undefined;
}

/** As in `ack`, `mark_read` and `autoDelete`, but not in `include_deleted` or `update_time`. */
function orderIn(name: string): string | undefined {
  const [word = '', next = ''] = wordsOf(name).filter(
    (one) => !/^(auto|also|and|should|force|do)$/.test(one),
  );
  return CHANGES.has(word) && !/^(time|date|at|id|count|history|status)$/.test(next) ? word : undefined;
}

/** Of a switch, "whether to clear" says what the tool does. Elsewhere "to clear" is mostly about another tool. */
function changeIn(text: string, isSwitch: boolean): string | undefined {
  // A name such as `update_task` is another tool's.
  const prose = text.slice(0, LONGEST).replace(/\w+/g, (word) => (word.includes('_') ? 'name' : word));
  for (const words of prose.split(/[.,;:!?()\n]/).map(wordsOf)) {
    const found = words.find((word, at) => {
      const [before = '', after] = [words[at - 1], words[at + 1]];
      const isLed = at === 0 || LEADS.has(before) || (isSwitch && before === 'to');
      const hasObject = after !== undefined && (!NO_OBJECT.has(after) || /^(write|save)s?$/.test(word));
      if (isLed && hasObject && isChange(singular(word))) return true;
      // "Tasks that are archived" only says which are listed.
      const chain = words.slice(0, at).findLastIndex((one) => !BEING.has(one) && !LEADS.has(one));
      const isPassive = words.slice(chain + 1, at).some((one) => BEING.has(one)) && word.endsWith('ed');
      const selects = words.slice(0, at).some((one) => /^(that|which|whether|if|who|when)$/.test(one));
      const stems = [word.slice(0, -1), word.slice(0, -2), word.slice(0, -3)];
      return isPassive && (!selects || (isSwitch && words[0] !== 'include')) && stems.some(isChange);
    });
    if (found) return found;
  }
  return undefined;
}

/** "Set limit to 5" and "Empty query lists all" are advice. */
function isChange(word: string): boolean {
  return word !== 'set' && word !== 'empty' && CHANGES.has(word);
}
