import { z } from 'zod';
import { Json, JsonObject } from './json.ts';
import { Label, Name, Tier } from './words.ts';

const Pointer = z
  .string()
  .max(1000)
  .regex(/^(\/([^~/]|~[01])*)*$/, 'must be a JSON Pointer, such as /price/amount');
const Bound = z.union([z.number(), z.string().max(1000)]);

export const Predicate = z.discriminatedUnion('op', [
  z.strictObject({ path: Pointer, op: z.enum(['exists', 'unchanged']) }),
  z.strictObject({ path: Pointer, op: z.enum(['equals', 'contains', 'changedTo']), value: Json }),
  z
    .strictObject({
      path: Pointer,
      op: z.literal('deltaWithin'),
      min: Bound.optional(),
      max: Bound.optional(),
    })
    .refine(({ min, max }) => min !== undefined || max !== undefined, 'deltaWithin needs min or max'),
]);
export type Predicate = z.infer<typeof Predicate>;
const Predicates = z.array(Predicate).max(100);

export const Effect = z.strictObject({
  require: Predicates.optional().describe('Must hold before the call.'),
  expect: Predicates.optional().describe('Must hold after it.'),
  forbid: Predicates.optional().describe('Must not hold after it.'),
});
export type Effect = z.infer<typeof Effect>;

const Expression = z.string().regex(/^\$\{[\s\S]+\}$/, 'must be an expression, such as ${args.id}');
const Args = z.union([JsonObject, Expression]);
const RecheckSeconds = z.array(z.number().positive()).max(10);

export const Observe = z.strictObject({
  tool: Label,
  args: Args.optional(),
  connector: Name.optional().describe('Another connector, as an independent witness.'),
  at: Pointer.optional().describe('Where in the reply the resource is.'),
  ignore: z.array(z.string()).optional().describe('Fields that change by themselves, such as updatedAt.'),
});
export type Observe = z.infer<typeof Observe>;

export const UndoCall = z.strictObject({
  tool: Label,
  args: Args.optional(),
  connector: Name.optional(),
  when: Expression.optional().describe('Leave this call out unless the expression is true.'),
  each: Expression.optional().describe('Make one call for each element of this list, seen as `item`.'),
  restore: z.literal('fields').optional().describe('Send the earlier values of the fields in args.fields.'),
  fields: Args.optional().describe('For restore: the fields and values written, if not args.fields.'),
  expected: Json.optional().describe('Passed to the connector, for a conditional write.'),
  observe: Observe.optional().describe("How to read this undo back, if not the tool's own observe."),
  require: Predicates.optional().describe('Must hold before the undo, or it is a conflict.'),
  expect: Predicates.optional().describe('Holds once the undo has landed.'),
  pending: Predicates.optional().describe('Holds while the undo is accepted and not yet settled.'),
  withinDays: z.number().positive().optional().describe('After this, the action cannot be undone.'),
  dependants: z.array(Observe).max(20).optional().describe('Listings that must be empty first.'),
  confirm: z.boolean().optional().describe("It waits for an operator's yes."),
  recheckSeconds: RecheckSeconds.optional().describe('When to read it back again.'),
});
export type UndoCall = z.infer<typeof UndoCall>;

const Amount = z
  .strictObject({ minor: Bound.optional(), major: Bound.optional(), currency: z.string() })
  .refine(
    ({ minor, major }) => (minor === undefined) !== (major === undefined),
    'give either minor or major',
  );

/** What a case can replace. */
const Behaviour = z.strictObject({
  tier: Tier,
  party: z.union([z.string(), z.array(z.string())]).optional(),
  payee: z.string().optional().describe('Whose account `party` is, so that a changed account shows.'),
  amount: Amount.optional(),
  produces: z.array(Expression).optional().describe('Ids that later actions may use.'),
  unique: z
    .strictObject({
      key: z.array(Json).min(1),
      name: Label.optional().describe('Tools that give the same name share their keys.'),
      withinDays: z.number().positive().optional(),
    })
    .optional(),
  effect: Effect.extend({
    windowSeconds: z.number().min(0).max(3600).optional(),
    recheckSeconds: RecheckSeconds.optional().describe('When to read the effect again.'),
    landsWithinSeconds: z
      .number()
      .min(0)
      .max(30 * 86_400)
      .optional()
      .describe('How long a call whose reply was lost may still take effect.'),
  }).optional(),
  undo: z.union([z.literal('none'), UndoCall, z.array(UndoCall).min(1).max(20)]).optional(),
  holdSeconds: z.number().min(0).max(86_400).optional(),
});

export const Manifest = Behaviour.extend({
  description: z.string().optional(),
  connector: Name.optional(),
  calls: Label.optional().describe("The tool's name at the connector, if it differs."),
  schema: JsonObject.optional().describe('A JSON Schema for the arguments.'),
  resource: z.array(Json).min(1).optional(),
  ordered: z.boolean().optional().describe('Undo it in strict reverse order, although it names a resource.'),
  observe: Observe.optional(),
  redact: z.array(z.string().min(1)).optional().describe('Names of fields that are never stored.'),
  untrusted: z.boolean().optional().describe('The result is text from outside, such as a web page.'),
  failedWhen: Expression.optional().describe('True for a result that reports an error as text.'),
  deadlineSeconds: z.number().positive().max(3600).optional(),
  cases: z
    .array(Behaviour.partial().extend({ when: Expression }))
    .max(20)
    .optional(),
});
export type Manifest = z.infer<typeof Manifest>;

export function undoCalls({ undo }: Pick<Manifest, 'undo'>): UndoCall[] {
  return undo === undefined || undo === 'none' ? [] : [undo].flat();
}

/** A grant is a tool's name, in which `*` stands for any text. */
export function isGranted(grants: readonly string[], tool: string): boolean {
  return grants.some((grant) => {
    const [first = '', ...parts] = grant.split('*');
    const last = parts.pop();
    if (last === undefined) return tool === first;
    if (!tool.startsWith(first)) return false;
    let at = first.length;
    for (const part of parts) {
      const found = tool.indexOf(part, at);
      if (found < 0) return false;
      at = found + part.length;
    }
    return tool.slice(at).endsWith(last);
  });
}
