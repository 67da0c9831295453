// The far end of one case: a row, with the tools that read and write it.
import { Refusal } from '../stack/receiver.ts';
import { type Call, type Case, type Failure, FIELDS, FIRST_VALUES, HIDDEN, type Values } from './cases.ts';

/** Null where there is no row. */
export type Stored = Values | null;
type Args = Record<string, unknown>;

export class Row {
  readonly id: string;
  stored: Stored;
  /** How reads fail, and how many more of them. */
  outage?: { how: Failure; reads: number };
  readonly #case: Case;
  #writes = 0;

  constructor(one: Case) {
    this.#case = one;
    this.id = `row-${one.number}`;
    this.stored = one.far.exists ? FIRST_VALUES : null;
  }

  read(): unknown {
    if (this.outage && this.outage.reads-- > 0) return failed(this.outage.how);
    const { shape, stamp } = this.#case.far;
    const row = this.stored && { id: this.id, ...this.stored, ...(stamp && { [stamp]: this.#writes }) };
    const content = [{ type: 'text', text: JSON.stringify(row) }];
    switch (shape) {
      case 'plain':
        return row;
      case 'partial':
        return row && { ...row, [HIDDEN]: undefined };
      case 'result':
        return { result: row };
      case 'data':
        return { data: row, meta: { version: 2 } };
      case 'mcp':
        return { content, structuredContent: row };
      case 'mcp text':
        return { content };
      case 'prose':
        return row
          ? `${Object.entries(row)
              .map(([field, value]) => `Its ${field} is ${value}.`)
              .join(' ')}`
          : 'There is no such row.';
    }
  }

  /** Takes its values from `fields` or from the arguments themselves. Null removes a field. */
  write(verb: Call['verb'], args: Args, expected: Args = {}): unknown {
    const { far, upsert, priceOnly } = this.#case;
    const was = this.stored;
    if (was && verb === 'create') throw new Refusal(409);
    if (!was && (verb === 'delete' || (verb === 'set' && !upsert))) throw new Refusal(404);
    if (
      far.honoursExpected &&
      FIELDS.some((one) => one in expected && expected[one] !== (was?.[one] ?? null))
    )
      throw new Refusal(412);

    const given: Args = { ...args, ...(args.fields as Args) };
    const fields = FIELDS.filter((field) => field in given);
    if (!args.dryRun) {
      const merged = {
        ...was,
        ...Object.fromEntries(fields.map((field) => [field, normalised(given[field])])),
      };
      this.store(
        verb === 'delete'
          ? null
          : Object.fromEntries(Object.entries(merged).filter(([, value]) => value !== null)),
      );
    }
    const previous = Object.fromEntries(fields.map((field) => [field, was?.[field] ?? null]));
    return { ok: true, previous: priceOnly ? previous.price : previous };
  }

  store(stored: Stored): void {
    this.stored = stored;
    this.#writes++;
  }
}

/** Another form of a value, which the far end stores as that value. */
export function denormalised(value: string | number): string | number {
  return typeof value === 'number' ? value * 100 : ` ${value.toUpperCase()} `;
}

function normalised(value: unknown): unknown {
  if (typeof value === 'string') return value.trim().toLowerCase();
  return typeof value === 'number' && value >= 10_000 ? value / 100 : value;
}

function failed(how: Failure): unknown {
  if (how === 'error text') return { error: 'The database timed out.' };
  if (how === 'error object')
    return { ok: false, error: { code: 'unavailable', message: 'Try again later.' } };
  if (how === 'mcp error') return { isError: true, content: [{ type: 'text', text: 'Error: timed out' }] };
  throw new Refusal(how === 'status 404' ? 404 : 500);
}
