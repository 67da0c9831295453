import { ADD, CREATE, type Family, findingFor, READ, RUN, UPDATE } from './families.ts';
import { type Finding, strictest } from './finding.ts';
import { anyVerb, CONJUNCTIONS, plainVerb, type Verb } from './name.ts';
import { subjectOfSentence } from './subject.ts';
import { MONEY } from './things.ts';
import { singular, vocabulary, wordsOf } from './words.ts';

const PREAMBLE = vocabulary(`
  this the a an tool function method endpoint will can is be used use to allow let you user for that which it
  please only help able ability enable quickly safely automatically directly recursively permanently
  immediately partially fully bulk batch manually efficiently asynchronously optionally deprecated
  completely detailed comprehensive full basic`);

/** "Performs a lookup", "Generates a link": the verb says little about the effect. */
const MANNERS = vocabulary(
  'perform run execute trigger call query generate take start open export download render load build issue request',
);

const RUNS_CODE = /\b(?:sql|commands?|scripts?|shell|javascript|mutations?)\b/i;
const READ_ONLY =
  /\bread[- ]?only\b|\bselect (?:quer|statement)|\bno side[- ]effects\b|\bwithout (?:modifying|changing)\b/i;
const MAY_WRITE = /\b(?:sql|cypher|graphql|mutations?|mysql|postgres\w*|sqlite|database)\b/i;
/** One tool for several jobs: "Actions: list, create, delete". */
const ALSO_WRITES =
  /\b(?:actions?|operations?|methods?|modes?|supports?|also)\b[^.]{0,200}\b(?:creat|updat|delet|remov|modif|cancel|manag)(?:e|es|ing|y|ies|ying)?\b/i;
const TOPIC =
  /\b(?:information|details|status|statistics|summary|overview|list of|documentation|metadata|history|current|latest|historical)\b/i;
const KEEPS =
  /\b(?:sav(?:e|es|ed|ing)|writ(?:e|es|ing)|stor(?:e|es|ing)|into|to (?:a |the )?(?:local|file|disk|directory|bucket))\b/i;

/** Leading verbs that read, but only in a sentence that fits. */
const READS_IF: [verbs: ReadonlySet<string>, fits: (sentence: string) => boolean][] = [
  [vocabulary('return ask aggregate map'), (sentence) => !KEEPS.test(sentence)],
  [vocabulary('export download render load monitor'), (sentence) => !KEEPS.test(sentence)],
  [
    vocabulary('convert transform transcribe'),
    (sentence) =>
      /\b(?:time|date|currenc|unit|format|markdown|html|json|text|address|coordinate)/i.test(sentence) &&
      !KEEPS.test(sentence),
  ],
  [
    vocabulary('report tell indicate'),
    (sentence) => /^\W*\w+ (?:whether|if|which|how|what)\b/i.test(sentence),
  ],
  [vocabulary('evaluate'), (sentence) => /\b(?:math\w*|arithmetic)\b/i.test(sentence)],
  [vocabulary('answer recall'), (sentence) => /\b(?:questions|memor(?:y|ies))\b/i.test(sentence)],
  [
    vocabulary('take capture'),
    (sentence) => /\b(?:screen\w*|page|accessibility|window|desktop)\b/i.test(sentence),
  ],
  [
    vocabulary('test verify'),
    (sentence) => /\b(?:connect\w+|whether|if|that|is|are|valid\w*|value)\b/i.test(sentence),
  ],
  [
    vocabulary('generate'),
    (sentence) =>
      /\b(?:report|summary|type|schema|snippet|chart|diagram|selector|locator|deeplink|diff|qr|random|uuid)s?\b/i.test(
        sentence,
      ) && !KEEPS.test(sentence),
  ],
  [
    vocabulary('query run execute perform'),
    (sentence) =>
      READ_ONLY.test(sentence) ||
      (!MAY_WRITE.test(sentence) &&
        /^\W*(?:\w+\W+){0,7}(?:quer(?:y|ies)|search(?:es)?|reports?|analysis|lookup|checks?|aggregation|audit)\b/i.test(
          sentence,
        )),
  ],
];

const WRITES_OTHERWISE: [verbs: ReadonlySet<string>, family: Family][] = [
  [vocabulary('query'), RUN],
  [vocabulary('download'), ADD],
  [vocabulary('convert transform transcribe'), UPDATE],
  [vocabulary('generate export render load take'), CREATE],
];

const WARNINGS: (Finding & { says: RegExp })[] = [
  {
    says: /\b(?:can ?not|can['’]t) be (?:undone|reversed|reverted|recovered|restored)|\b(?:irreversibl|irrevocabl|unrecoverabl)[ey]|\b(?<!not |not a )permanent(?:ly)? (?:delet|remov|eras|destr|clos)|\b(?:will be|is|are) lost\b|\bdata loss\b|\b(?<!non-|not |not a )destructive (?:operation|action)/i,
    tier: 'T3',
    reason: 'it warns that the effect is permanent',
  },
  {
    says: /^\W*restores? [^.]{0,80}\b(?:from|using|to) (?:\w+ ){0,2}(?:backup|snapshot|point[- ]in[- ]time)/i,
    tier: 'T3',
    reason: 'it overwrites stored data with an older copy',
  },
  {
    says: /\b(?:arbitrary|any|raw) (?:\w+ )?(?:code|commands?|sql|scripts?|javascript|requests?|api calls?)\b|^[^.]*\bHTTP (?:POST|PUT|PATCH|DELETE) request/i,
    tier: 'T3',
    reason: 'it runs whatever it is given',
  },
  {
    says: /\b(?:will be|are|is) (?:notified|emailed|sent an? )|\bnotif(?:ies|ying)\b|\b(?:sends|will (?:also )?send) (?:an? |the )?(?:e-?mail|notification|invit|sms)/i,
    tier: 'T2',
    reason: 'it notifies people',
  },
];

/** What the first sentence says that the tool does. Where the name has a verb, a mere manner of speaking is passed over. */
export function readDescription(description: string, nameHasVerb: boolean): Finding | undefined {
  const found = readSentence(firstSentence(description), nameHasVerb);
  return found?.tier === 'read' && ALSO_WRITES.test(description) ? undefined : found;
}

function readSentence(sentence: string, nameHasVerb: boolean): Finding | undefined {
  const all = wordsOf(sentence).map(singular);
  // "Enable the cache" is a deed, and "Enables you to search" is not.
  const start = /^enable (?!you|user)/i.test(sentence) ? 0 : all.findIndex((word) => !PREAMBLE.has(word));
  const words = all.slice(Math.max(0, start));
  const isManner = nameHasVerb && MANNERS.has(words[0] ?? '') && !RUNS_CODE.test(sentence);
  const acts = strictest([isManner ? undefined : leadFinding(words, sentence), ...furtherFindings(words)]);
  if (acts) return acts;

  const mayWrite = KEEPS.test(sentence) || MAY_WRITE.test(sentence) || words.some(isWriting);
  const speaksOfReading = TOPIC.test(sentence) || words.some((word) => READ.verbs.has(word));
  const opensWithThing = /^(?:a|an|the)$/.test(all[0] ?? '');
  // Any later, and the first word may be a verb that no rule knows: "Scrub customer information".
  const opensWithTopic = TOPIC.test(words[0] ?? '') || words.slice(0, 2).some((word) => READ.verbs.has(word));
  return !mayWrite && speaksOfReading && (opensWithThing || opensWithTopic)
    ? { tier: 'read', reason: 'it speaks only of reading' }
    : undefined;
}

/** What any sentence admits about the effect. */
export function readWarnings(description: string): Finding | undefined {
  const warning = WARNINGS.find(({ says }) => says.test(description));
  return warning && { tier: warning.tier, reason: warning.reason };
}

function leadFinding([word = '', ...rest]: string[], sentence: string): Finding | undefined {
  if (READS_IF.some(([verbs, fits]) => verbs.has(word) && fits(sentence))) {
    return { tier: 'read', reason: `"${word}" here only reads` };
  }
  const otherwise = WRITES_OTHERWISE.find(([verbs]) => verbs.has(word));
  if (otherwise) return findingFor(word, otherwise[1], subjectOfSentence([]));
  if (word === 'check' && /^(?:in|out)$/.test(rest[0] ?? '')) return undefined;
  const verb = anyVerb(word);
  return verb && judge(verb, rest);
}

/**
 * Writing verbs after a conjunction, or in an opening row such as "Get, delete or list files". One with no
 * object is a noun: "comments and updates on an issue".
 */
function furtherFindings(all: string[]): Finding[] {
  const words = all.includes('including') ? all.slice(0, all.indexOf('including')) : all;
  const rowEnd = words.findIndex((word) => !anyVerb(word) && !CONJUNCTIONS.has(word));
  const isRow = words.slice(0, Math.max(0, rowEnd)).some((word) => CONJUNCTIONS.has(word));
  return words.flatMap((word, at) => {
    const inRow = isRow && at > 0 && at < rowEnd;
    const follows = inRow || CONJUNCTIONS.has(words[at - 1] ?? '');
    const verb = follows && isWriting(word) ? plainVerb(word) : undefined;
    const rest = words.slice(inRow ? rowEnd : at + 1);
    return verb && subjectOfSentence(rest).head.length > 0 ? [judge(verb, rest)] : [];
  });
}

function isWriting(word: string): boolean {
  return (plainVerb(word)?.family ?? READ) !== READ;
}

function judge({ word, family }: Verb, rest: string[]): Finding {
  // Only the last word is the thing itself: a "payment reminder" is no payment.
  const subject = subjectOfSentence(rest);
  const anywhere = subject.anywhere.filter((noun) => subject.head.includes(noun) || !MONEY.has(noun));
  return findingFor(word, family, { ...subject, anywhere });
}

/** Skips a label such as "[beta]" or "Mail - ". */
function firstSentence(description: string): string {
  const unlabelled = description
    .replace(/^(?:\s*(?:\[[^\]]*\]|<[^>]*>))+|^\w+ [-|] |^(?:call|invoke|run) this\b/i, '')
    .trim();
  return unlabelled.split(/[.!?](?:\s|$)|\n/)[0] ?? '';
}
