// The TFLite half of demanding-models.mjs.
import { chain, times } from './repeats.mjs';
import { floats, INT32, integers, model, oneEntry, operator, weight } from './tflite-writer.mjs';

const ROWS = [-1, 4];
const VALID = 1;
const named = (count, prefix, make) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`${prefix}${i}`, make(i)]));

/** Adds to `x` the sum of `made`, which `operators` compute from `fill`, a constant of that shape. */
const fromFill = (shape, operators, tensors) =>
  model(
    ROWS,
    [
      operator('FILL', ['shape', 'one'], 'fill'),
      ...operators,
      operator('SUM', ['made', 'axes'], 'sum'),
      operator('ADD', ['x', 'sum'], 'y'),
    ],
    { shape: integers(shape), one: floats([1], []), axes: integers(shape.map((_, axis) => axis)), ...tensors },
  );

/** Subgraph 1 is the condition of all loops, and each body but the last is a loop over the next. */
function nestedLoops(depth, steps, innermost, before = []) {
  const count = { shape: [], type: INT32 };
  const tensors = { i: count, zero: integers([0], []), one: integers([1], []), steps: integers([steps], []) };
  const loop = (from, body) => operator('WHILE', ['zero', from], ['turns', 'y'], [1, body]);
  const graph = (operators, outputs) => ({ inputs: ['i', 'x'], outputs, tensors, operators });
  const bodies = times(depth, (level) =>
    graph([operator('ADD', ['i', 'one'], 'next'), level + 1 < depth ? loop('x', level + 3) : innermost].flat(), [
      'next',
      'y',
    ]),
  );
  const condition = graph([operator('LESS', ['i', 'steps'], 'going')], ['going']);
  const main = [...before, loop(before.length ? 'h' : 'x', 2)];
  return model(ROWS, main, { ...tensors, w: weight([4, 4]) }, [condition, ...bodies]);
}

const SINE = operator('SIN', 'x', 'y');
const FOLDING = /constants that the model computes/;
const ELEMENTS = /limit of 268435456 elements/;

export const EXCESSIVE = {
  'a huge input': [ELEMENTS, () => model([1, 65536, 65536], [SINE])],
  'nine axes': [/over 8 axes/, () => model(Array(9).fill(1), [SINE])],
  'a fill whose size wraps to zero in 32 bits': [
    ELEMENTS,
    () => fromFill([65536, 65536], [operator('SIN', 'fill', 'made')]),
  ],
  'a fill of 1 GiB': [FOLDING, () => fromFill([16384, 16384], [operator('SIN', 'fill', 'made')])],
  'a sparse tensor of 1 GiB': [
    /unpacks to over/,
    () => model(ROWS, [operator('ADD', ['x', 'sparse'], 'y')], { sparse: oneEntry(16384) }),
  ],
  'a tiled constant': [
    FOLDING,
    () =>
      fromFill([1], [operator('TILE', ['pair', 'repeats'], 'made')], {
        pair: floats([1, 2]),
        repeats: integers([1e8]),
      }),
  ],
  'a long range': [
    FOLDING,
    () => fromFill([1], [operator('RANGE', ['one', 'end', 'one'], 'made')], { end: floats([2e8], []) }),
  ],
  'a deep one-hot': [
    FOLDING,
    () => fromFill([1], [operator('ONE_HOT', ['axes', 'depth', 'one', 'one'], 'made')], { depth: integers([2e8], []) }),
  ],
  'a product of fills': [FOLDING, () => fromFill([4096, 4096], [operator('BATCH_MATMUL', ['fill', 'fill'], 'made')])],
  'a huge window on a fill': [
    FOLDING,
    () => fromFill([1, 2048, 2048, 1], [operator('MAX_POOL_2D', 'fill', 'made', [VALID, 1, 1, 1024, 1024])]),
  ],
  'a huge window on the input': [
    /operations/,
    () =>
      model(
        [1, 8192, 8192, 1],
        [
          operator('CONV_2D', ['x', 'w'], 'h', [VALID, 1, 1]),
          operator('MAX_POOL_2D', 'h', 'y', [VALID, 1, 1, 4096, 4096]),
        ],
        { w: weight([1, 1, 1, 1]) },
      ),
  ],
  'a huge resize': [
    FOLDING,
    () => model([1, 4, 1, 1], [operator('RESIZE_BILINEAR', ['x', 'size'], 'y')], { size: integers([2e8, 1]) }),
  ],
  'a long Fourier transform': [
    FOLDING,
    () => model([1, 1, 16384], [operator('RFFT2D', ['x', 'size'], 'y')], { size: integers([1, 16384]) }),
  ],
  'a wide response normalisation': [
    /limit of 200000/,
    () => model([1, 1, 1, 1e7], [operator('LOCAL_RESPONSE_NORMALIZATION', 'x', 'y', [1e7])]),
  ],
  'an endless loop': [/over 10000 times/, () => nestedLoops(1, 2 ** 30, SINE)],
  'nested loops': [/200000/, () => nestedLoops(3, 10_000, SINE)],
  'deep nesting': [/over 16 deep/, () => nestedLoops(17, 1, SINE)],
  'a wide join in a loop': [
    FOLDING,
    () =>
      nestedLoops(1, 10_000, [
        operator(
          'CONCATENATION',
          times(10_000, () => 'x'),
          'wide',
          [1],
        ),
        SINE,
      ]),
  ],
  'a long sequence': [
    /limit (is|of) 10000/,
    () =>
      model([-1, 10_001, 4], [operator('UNIDIRECTIONAL_SEQUENCE_RNN', ['x', 'w', 'r', 'b', 'state'], 'y')], {
        w: weight([4, 4]),
        r: weight([4, 4]),
        b: weight([4]),
        state: { shape: [1, 4], isVariable: 1 },
      }),
  ],
  'too many operators': [
    /over 200000 operators/,
    () =>
      model(
        ROWS,
        chain(200_002, 'x', 'y', (a, b) => operator('SIN', a, b)),
      ),
  ],
};

const LAYER = operator('FULLY_CONNECTED', ['x', 'w'], 'h');
const afterLayer = (operators, tensors) => model(ROWS, [LAYER, ...operators], { w: weight([4, 4]), ...tensors });

export const LARGE = {
  chain: (count) => afterLayer(chain(count, 'h', 'y', (a, b) => operator('SIN', a, b))),
  layers: (count) =>
    afterLayer(
      chain(count / 2, 'h', 'y', (a, b, i) => [
        operator('FULLY_CONNECTED', [a, `w${i}`], `${b}_sum`),
        operator('TANH', `${b}_sum`, b),
      ]),
      named(count / 2, 'w', () => weight([4, 4])),
    ),
  'turns of a loop': (count) => nestedLoops(1, count, SINE, [LAYER]),
};
