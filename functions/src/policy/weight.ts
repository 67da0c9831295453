import { Optional } from '@marcbachmann/cel-js';

const CONTAINER = 8;

export function lengthOf(value: unknown): number {
  return typeof value === 'string' || Array.isArray(value) || value instanceof Uint8Array ? value.length : 0;
}

const weights = new WeakMap<object, number>();

/** About the size of a value as JSON. What it holds many times counts each time, and is measured once. */
export function weigh(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 1 + lengthOf(value);
  if (value instanceof Uint8Array) return value.length * CONTAINER;
  if (value instanceof Optional) return value.hasValue() ? weigh(value.value()) : 1;
  let weight = weights.get(value);
  if (weight === undefined) {
    weight = CONTAINER;
    if (Array.isArray(value)) for (const item of value) weight += weigh(item);
    else {
      const fields = value instanceof Map ? value : Object.entries(value);
      for (const [key, item] of fields) weight += weigh(key) + weigh(item);
    }
    weights.set(value, weight);
  }
  return weight;
}
