import { patternFault } from '../policy/pattern.ts';
import { TooMuchWork } from '../policy/work.ts';
import type { JsonObject } from '../protocol/json.ts';
import { untagged } from '../protocol/values.ts';
import { meteredValidator, type Validate } from './schema-work.ts';
import { appliedSubschemasIn, patternsOf } from './subschemas.ts';

const validators = new WeakMap<JsonObject, Validate>();

function validatorOf(schema: JsonObject): Validate {
  const validator = validators.get(schema) ?? meteredValidator(schema);
  validators.set(schema, validator);
  return validator;
}

export function schemaFault(root: JsonObject): string | undefined {
  for (const { schema, path } of appliedSubschemasIn(root)) {
    for (const pattern of patternsOf(schema)) {
      const fault = patternFault(pattern, 'u');
      const keyword = pattern === schema.pattern ? 'pattern' : 'patternProperties';
      if (fault) return `${[...path, keyword].join('.')}: ${JSON.stringify(pattern)} ${fault}`;
    }
  }
  try {
    validatorOf(root)({});
    return undefined;
  } catch (error) {
    return `is not a usable JSON Schema: ${(error as Error).message.split('\n')[0]}`;
  }
}

/** Says where the arguments break the schema, without quoting a value. */
export function argumentFault(schema: JsonObject, args: JsonObject): string | undefined {
  try {
    const last = validatorOf(schema)(untagged(args));
    if (!last) return undefined;
    const where = `args${last.instanceLocation.slice(1).replaceAll('/', '.')}`.slice(0, 200);
    if (last.keyword === 'required')
      return `${where} ${last.error.replace(/^Instance /, '').replace(/\.$/, '')}`;
    return last.keyword === 'false' ? `${where} is not allowed` : `${where} fails "${last.keyword}"`;
  } catch (error) {
    const failure = 'the schema could not be applied to them';
    if (error instanceof TooMuchWork) return `${failure}, because ${error.message}`;
    // The validator overflows its stack on some hundred thousand errors.
    return error instanceof RangeError
      ? `${failure}, because it takes more than the limit of memory`
      : failure;
  }
}
