// Copies of typed arrays, made a block at a time so that a page stays responsive.
import { fail } from '../errors.js';
import type { NumberArray } from '../support/arrays.js';
import { typeTag } from '../support/text.js';
import { BLOCK_ELEMENTS, type Work } from '../support/work.js';
import type { TypedArray } from '../types/data.js';

/**
 * When data leaves this thread it is copied, and the copies' buffers are collected here to be transferred. `spare` ones
 * have come back, and are used before new ones.
 */
export type Transfers = (ArrayBuffer[] & { spare?: ArrayBuffer[] }) | undefined;

export interface ArrayClass {
  new (source: number | ArrayBuffer): NumberArray;
  BYTES_PER_ELEMENT: number;
}

const holdsBigints = (array: TypedArray): array is BigInt64Array | BigUint64Array =>
  array.BYTES_PER_ELEMENT === 8 && typeTag(array).startsWith('Big');

/** By tag, not by constructor: that of a Buffer is deprecated. */
export const classOf = (array: TypedArray): ArrayClass =>
  holdsBigints(array) ? Float64Array : (Reflect.get(globalThis, typeTag(array)) as ArrayClass);

export function allocate(Class: ArrayClass, length: number, transfers: Transfers): NumberArray {
  try {
    const spare = transfers?.spare?.find(
      (buffer) => buffer.byteLength === length * Class.BYTES_PER_ELEMENT && !transfers.includes(buffer),
    );
    const array = new Class(spare ?? length);
    transfers?.push(array.buffer as ArrayBuffer);
    return array;
  } catch {
    return fail('LimitExceeded', `${length} values do not fit in memory. Stream them through fitDataset.`);
  }
}

export function* copyInto(target: NumberArray, offset: number, source: TypedArray): Work<void> {
  for (let start = 0; start < source.length; start += BLOCK_ELEMENTS) {
    if (start) yield;
    const block = source.subarray(start, start + BLOCK_ELEMENTS);
    if (!holdsBigints(block)) target.set(block, offset + start);
    else for (let i = 0; i < block.length; i++) target[offset + start + i] = Number(block[i]);
  }
}

/** The array itself where it can stay, otherwise a copy. */
export function* packArray<T extends TypedArray>(array: T, transfers: Transfers): Work<T & NumberArray> {
  if (!transfers && !holdsBigints(array)) return array as T & NumberArray;
  const copy = allocate(classOf(array), array.length, transfers);
  yield* copyInto(copy, 0, array);
  return copy as T & NumberArray;
}
