// Just enough of onnx.proto to write models in tests.
function varint(value) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, BigInt(value)); ; rest >>= 7n) {
    if (rest < 128n) return Buffer.from([...bytes, Number(rest)]);
    bytes.push(Number(rest & 127n) | 128);
  }
}

function field(tag, value) {
  if (typeof value === 'number') return [varint(tag * 8), varint(value)];
  const bytes = Buffer.from(value);
  return [varint(tag * 8 + 2), varint(bytes.length), bytes];
}

/** From field numbers to integers, strings, bytes, or lists of those. */
const message = (fields) =>
  Buffer.concat(Object.entries(fields).flatMap(([tag, value]) => [value].flat().flatMap((item) => field(tag, item))));

export const [FLOAT, INT64, BOOL] = [1, 7, 9];

const tensor = (name, type, shape, data) => message({ 1: shape, 2: type, 8: name, 9: new Uint8Array(data.buffer) });
export const integers = (name, values, shape = [values.length]) =>
  tensor(name, INT64, shape, BigInt64Array.from(values, BigInt));
export const floats = (name, values, shape = [values.length]) => tensor(name, FLOAT, shape, Float32Array.from(values));

/** Distinct small values. */
export function weight(name, shape) {
  const length = shape.reduce((product, extent) => product * extent, 1);
  return floats(
    name,
    Array.from({ length }, (_, i) => Math.sin(i + 1) / 4),
    shape,
  );
}

/** A string in `shape` is a free axis. */
export function port(name, shape = [], type = FLOAT) {
  const axes = shape.map((extent) => message({ [typeof extent === 'string' ? 2 : 1]: extent }));
  return message({ 1: name, 2: message({ 1: message({ 1: type, 2: message({ 1: axes }) }) }) });
}

function attribute([name, value]) {
  const kind = typeof value === 'number' ? 3 : typeof value === 'string' ? 4 : Array.isArray(value) ? 8 : 6;
  return message({ 1: name, [kind]: value, 20: kind - 1 });
}

/** An attribute is an integer, a string, a list of integers or a graph. */
export const node = (type, inputs, outputs, attributes = {}, domain = []) =>
  message({ 1: inputs, 2: outputs, 4: type, 5: Object.entries(attributes).map(attribute), 7: domain });

/** From `x` to `y`, in the domain "local". */
export const localFunction = (name, nodes) => message({ 1: name, 4: 'x', 5: 'y', 7: nodes, 10: 'local' });

export const graph = ({ nodes, stored = [], inputs = [], outputs }) =>
  message({ 1: nodes, 5: stored, 11: inputs, 12: outputs });

/** From `x` of this shape to `y`. */
export const model = (shape, nodes, stored, functions = [], outputs = [port('y')]) =>
  message({
    1: 8,
    7: graph({ nodes, stored, inputs: [port('x', shape)], outputs }),
    8: message({ 2: 17 }),
    25: functions,
  });
