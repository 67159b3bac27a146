// node scripts/order-functions.mjs MODULE WASM_OPT [FLAG...]
// Puts a module's similar functions next to each other, which makes it gzip a tenth smaller: gzip sees only the last 32 kB.
// The order is written as function names, by which wasm-opt then sorts.
import { appendFileSync, readFileSync } from 'node:fs';
import { run } from './lib/process.mjs';

/** Functions are alike if they share runs of this many bytes. */
const RUN = 6;
/** A run that more functions have says nothing about them. */
const MOST_OWNERS = 150;
/** The bytes just placed that the next function should resemble. */
const WINDOW = 26_000;
const IMPORT_SECTION = 2;
const CODE_SECTION = 10;
const FUNCTION_NAMES = 1;

/** @param {Buffer} wasm */
function readFunctions(wasm) {
  let at = 8;
  const number = () => {
    let value = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      value |= (wasm[at] & 127) << shift;
      more = wasm[at++] > 127;
    }
    return value;
  };
  const sized = () => {
    const size = number();
    at += size;
    return wasm.subarray(at - size, at);
  };
  /** @param {number} id */
  const skipTo = (id) => {
    while (wasm[at++] !== id) sized();
  };
  skipTo(IMPORT_SECTION);
  sized();
  // This much is a module too, and one that any Node can compile.
  const imports = WebAssembly.Module.imports(new WebAssembly.Module(wasm.subarray(0, at)));
  skipTo(CODE_SECTION);
  number();
  return {
    imported: imports.filter(({ kind }) => kind === 'function').length,
    bodies: Array.from({ length: number() }, sized),
  };
}

/**
 * For each function, the runs that it shares with a few others.
 * @param {Buffer[]} bodies
 */
function sharedRuns(bodies) {
  /** @type {Map<number, { owners: Set<number>, inWindow: number }>} */
  const known = new Map();
  const all = bodies.map((body, index) =>
    Array.from({ length: body.length - RUN + 1 }, (_, at) => {
      const key = body.readUIntLE(at, RUN);
      const entry = known.get(key) ?? { owners: new Set(), inWindow: 0 };
      known.set(key, entry);
      entry.owners.add(index);
      return entry;
    }),
  );
  return all.map((own) => [...new Set(own)].filter(({ owners }) => owners.size > 1 && owners.size <= MOST_OWNERS));
}

/**
 * A rare run has few other chances to be matched.
 * @param {{ owners: Set<number> }} entry
 */
const worth = ({ owners }) => 1 / Math.sqrt(owners.size);

/**
 * Greedy: next comes the function with the largest part of its shared runs in the window.
 * @param {Buffer[]} bodies
 */
function similarityOrder(bodies) {
  const runs = sharedRuns(bodies);
  // The head start keeps tiny functions from jumping the queue.
  const wholes = runs.map((own) => own.reduce((sum, entry) => sum + worth(entry), 10));
  const parts = bodies.map(() => 0);
  /** @type {(index: number, change: 1 | -1) => number} */
  const slide = (index, change) => {
    for (const entry of runs[index]) {
      entry.inWindow += change;
      if (entry.inWindow !== Math.max(change, 0)) continue;
      for (const owner of entry.owners) parts[owner] += (change * worth(entry)) / wholes[owner];
    }
    return change * bodies[index].length;
  };

  const left = new Set(bodies.keys());
  const order = [];
  for (let oldest = 0, bytes = 0; left.size; ) {
    const next = [...left].reduce((best, index) => (parts[index] > parts[best] ? index : best));
    left.delete(next);
    order.push(next);
    bytes += slide(next, 1);
    while (bytes > WINDOW && oldest < order.length - 1) bytes += slide(order[oldest++], -1);
  }
  return order;
}

/** @type {(value: number) => number[]} */
const leb = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...leb(value >> 7)]);
/** @type {(bytes: Iterable<number> & { length: number }) => number[]} */
const withSize = (bytes) => [...leb(bytes.length), ...bytes];

/** @param {Buffer} wasm */
function rankingNameSection(wasm) {
  const { imported, bodies } = readFunctions(wasm);
  const names = [];
  for (const [rank, index] of similarityOrder(bodies).entries()) {
    names[index] = [...leb(imported + index), ...withSize(Buffer.from(`f${rank}`.padStart(8, '0')))];
  }
  const subsection = [FUNCTION_NAMES, ...withSize([...leb(names.length), ...names.flat()])];
  return Uint8Array.from([0, ...withSize([...withSize(Buffer.from('name')), ...subsection])]);
}

const [path, wasmOpt, ...flags] = process.argv.slice(2);
// The flags merge and change functions, so the second round has better ones to compare.
for (let round = 0; round < 2; round++) {
  appendFileSync(path, rankingNameSection(readFileSync(path)));
  run(wasmOpt, [path, ...flags, '--reorder-functions-by-name', '-o', path]);
}
