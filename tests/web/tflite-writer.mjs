// Just enough of the TFLite schema to write models in tests.
import { Builder } from 'flatbuffers';

export const [FLOAT32, INT32] = [0, 2];

/** An operator's code, and the type of its options table if a test sets any. */
const OPERATORS = {
  ADD: [0],
  CONCATENATION: [2, 10],
  CONV_2D: [3, 1],
  FULLY_CONNECTED: [9],
  LOCAL_RESPONSE_NORMALIZATION: [13, 13],
  MAX_POOL_2D: [17, 5],
  MUL: [18],
  RESIZE_BILINEAR: [23],
  TANH: [28],
  UNIDIRECTIONAL_SEQUENCE_RNN: [35],
  LESS: [58],
  SIN: [66],
  TILE: [69],
  SUM: [74],
  ONE_HOT: [85],
  FILL: [94],
  RANGE: [96],
  MIRROR_PAD: [100],
  WHILE: [119, 93],
  BATCH_MATMUL: [126],
  RFFT2D: [131],
};

/**
 * A table is an object from field numbers to values, and is written once however often it is used. A number is an
 * int32, whose first byte also serves a byte field.
 */
function write(builder, value, written) {
  if (!written.has(value)) written.set(value, writeNew(builder, value, written));
  return written.get(value);
}

function writeNew(builder, value, written) {
  if (typeof value === 'string') return builder.createString(value);
  if (value instanceof Uint8Array) return builder.createByteVector(value);
  if (value instanceof Int32Array || Array.isArray(value)) {
    const items = Array.isArray(value) ? value.map((item) => write(builder, item, written)) : value;
    builder.startVector(4, items.length, 4);
    for (const item of items.toReversed()) builder[Array.isArray(value) ? 'addOffset' : 'addInt32'](item);
    return builder.endVector();
  }
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  const offsets = fields.map(([, field]) => typeof field !== 'number' && write(builder, field, written));
  builder.startObject(8);
  for (const [at, [id, field]] of fields.entries()) {
    if (offsets[at]) builder.addFieldOffset(Number(id), offsets[at], 0);
    else builder.addFieldInt32(Number(id), field, null);
  }
  return builder.endObject();
}

export const integers = (values, shape = [values.length]) => ({ shape, type: INT32, data: Int32Array.from(values) });
export const floats = (values, shape = [values.length]) => ({ shape, data: Float32Array.from(values) });

/** Distinct small values. */
export function weight(shape) {
  const length = shape.reduce((product, extent) => product * extent, 1);
  return floats(
    Array.from({ length }, (_, i) => Math.sin(i + 1) / 4),
    shape,
  );
}

/** A sparse matrix of one entry. */
export function oneEntry(side) {
  const [start, ends] = [{ 0: Int32Array.of(0) }, { 0: Int32Array.of(0, 1) }];
  const compressed = { 0: 1, 2: 1, 3: ends, 4: 1, 5: start };
  return { ...floats([1], [side, side]), sparsity: { 0: Int32Array.of(0, 1), 2: [compressed, compressed] } };
}

/** Operands are names; `options` are the leading fields of the operator's table. */
export const operator = (name, inputs, outputs, options) => ({
  name,
  inputs: [inputs].flat(),
  outputs: [outputs].flat(),
  options,
});

/** `tensors` declares some by name. Any other that an operator names is a float tensor of unknown shape. */
function subgraph({ inputs, outputs, tensors = {}, operators }, buffers, codes) {
  const indices = new Map();
  const indicesOf = (names) =>
    Int32Array.from(names, (name) => indices.get(name) ?? indices.set(name, indices.size).size - 1);
  const wired = {
    1: indicesOf(inputs),
    2: indicesOf(outputs),
    3: operators.map((op) => ({
      0: codes.indexOf(op.name),
      1: indicesOf(op.inputs),
      2: indicesOf(op.outputs),
      ...(op.options && { 3: OPERATORS[op.name][1], 4: { ...op.options } }),
    })),
  };
  const declared = [...indices.keys()].map((name) => {
    const { shape = [], type = FLOAT32, data, sparsity, isVariable } = tensors[name] ?? {};
    const buffer = data ? buffers.push({ 0: new Uint8Array(data.buffer) }) - 1 : 0;
    const signature = shape.includes(-1) ? Int32Array.from(shape) : undefined;
    return {
      0: Int32Array.from(shape, Math.abs),
      1: type,
      2: buffer,
      3: name,
      5: isVariable,
      6: sparsity,
      7: signature,
    };
  });
  return { 0: declared, ...wired };
}

/** From `x` of this shape, where -1 is a free axis, to `y`. `others` are the subgraphs from 1 on. */
export function model(shape, operators, tensors, others = []) {
  const graphs = [{ inputs: ['x'], outputs: ['y'], tensors: { x: { shape }, ...tensors }, operators }, ...others];
  const [buffers, codes, builder] = [[{}], Object.keys(OPERATORS), new Builder()];
  const subgraphs = graphs.map((graph) => subgraph(graph, buffers, codes));
  const root = { 0: 3, 1: codes.map((name) => ({ 3: OPERATORS[name][0] })), 2: subgraphs, 4: buffers };
  builder.finish(write(builder, root, new Map()), 'TFL3');
  return builder.asUint8Array();
}
