// The ONNX half of demanding-models.mjs, and two more.
import { BOOL, floats, graph, INT64, integers, localFunction, model, node, port, weight } from './onnx-writer.mjs';
import { chain, times } from './repeats.mjs';

const ROWS = ['batch', 4];

/** Adds to `x` the sum of `made`, which `nodes` compute from `fill`, a constant of that shape. */
const fromFill = (shape, nodes, stored = []) =>
  model(
    ROWS,
    [
      node('Expand', ['one', 'shape'], 'fill'),
      ...nodes,
      node('ReduceSum', 'made', 'sum', { keepdims: 0 }),
      node('Add', ['x', 'sum'], 'y'),
    ],
    [floats('one', [1], []), integers('shape', shape), ...stored],
  );

/** A loop of `steps` turns from `from` to `to`. The body's nodes go from `${to}_in` to `${to}_out`. */
function loop(from, to, nodes) {
  const going = port(`${to}_going`, [], BOOL);
  const inputs = [port(`${to}_turn`, [], INT64), going, port(`${to}_in`)];
  return node('Loop', ['steps', '', from], to, { body: graph({ nodes, inputs, outputs: [going, port(`${to}_out`)] }) });
}

function nestedLoops(depth, steps, innermost) {
  const nest = (from, to, left) =>
    left ? loop(from, to, [nest(`${to}_in`, `${to}_out`, left - 1)]) : node(innermost, from, to);
  return model(ROWS, [nest('x', 'y', depth)], [integers('steps', [steps], [])]);
}

const recurrent = (steps) =>
  model(
    ['batch', steps, 4],
    [
      node('Transpose', 'x', 'steps', { perm: [1, 0, 2] }),
      node('GRU', ['steps', 'w', 'r'], 'all', { hidden_size: 4, linear_before_reset: 1 }),
      node('ReduceMean', 'all', 'y', { axes: [0, 1], keepdims: 0 }),
    ],
    [weight('w', [1, 12, 4]), weight('r', [1, 12, 4])],
  );

const resize = (size, mode) =>
  model([1, 1, 4, 1], [node('Resize', ['x', '', '', 'size'], 'y', { mode })], [integers('size', [1, 1, size, 1])]);

/** Each function calls the next one twice, and the last has a large constant. */
function doublingFunctions(depth) {
  const call = (level, from, to) => node(`f${level}`, from, to, {}, 'local');
  const functions = times(depth, (i) => localFunction(`f${i}`, [call(i + 1, 'x', 'h'), call(i + 1, 'h', 'y')]));
  const last = [node('Constant', [], 'unused', { value_ints: Array(500_000).fill(1) }), node('Sin', 'x', 'y')];
  return model(ROWS, [call(0, 'x', 'y')], [], [...functions, localFunction(`f${depth}`, last)]);
}

/** Each tensor in a function is named after the call. */
function callWithLongName() {
  const name = 'n'.repeat(100_000);
  const body = localFunction(
    'f',
    chain(10_000, 'x', 'y', (a, b) => node('Sin', a, b)),
  );
  return model(ROWS, [node('f', 'x', name, {}, 'local'), node('Sin', name, 'y')], [], [body]);
}

const FOLDING = /constants that the model computes/;

export const EXCESSIVE = {
  'a huge input': [/limit of 268435456 elements/, () => model([1, 65536, 65536], [node('Relu', 'x', 'y')])],
  'nine axes': [/over 8 axes/, () => model(Array(9).fill(1), [node('Relu', 'x', 'y')])],
  'a fill whose size wraps to zero in 32 bits': [
    /limit of 268435456 elements/,
    () => fromFill([65536, 65536], [node('Identity', 'fill', 'made')]),
  ],
  'a fill of 1 GiB': [FOLDING, () => fromFill([16384, 16384], [node('Identity', 'fill', 'made')])],
  'many large constants': [
    FOLDING,
    () =>
      fromFill(
        [1024, 1024],
        [node('CumSum', ['fill', 'axis'], 'ramp'), ...chain(1000, 'ramp', 'made', (a, b) => node('Neg', a, b))],
        [integers('axis', [0], [])],
      ),
  ],
  'a tiled constant': [
    FOLDING,
    () =>
      fromFill([1], [node('Tile', ['pair', 'repeats'], 'made')], [floats('pair', [1, 2]), integers('repeats', [1e8])]),
  ],
  'a long range': [
    FOLDING,
    () => fromFill([1], [node('Range', ['one', 'end', 'one'], 'made')], [floats('end', [2e8], [])]),
  ],
  'a product of fills': [FOLDING, () => fromFill([4096, 4096], [node('MatMul', ['fill', 'fill'], 'made')])],
  'a sort of a fill': [FOLDING, () => fromFill([1e6], [node('TopK', ['fill', 'shape'], ['made', 'places'])])],
  'a huge window on a fill': [
    FOLDING,
    () => fromFill([1, 1, 2048, 2048], [node('MaxPool', 'fill', 'made', { kernel_shape: [1024, 1024] })]),
  ],
  'a huge window on the input': [
    /operations/,
    () =>
      model(
        [1, 1, 8192, 8192],
        [node('Conv', ['x', 'w'], 'h'), node('MaxPool', 'h', 'y', { kernel_shape: [4096, 4096] })],
        [weight('w', [1, 1, 1, 1])],
      ),
  ],
  'a huge linear resize': [FOLDING, () => resize(2e8, 'linear')],
  'a huge cubic resize': [FOLDING, () => resize(6e7, 'cubic')],
  'an endless loop': [/limit of 10000/, () => nestedLoops(1, 2 ** 40, 'Sin')],
  'nested loops': [/limit of 200000/, () => nestedLoops(3, 10_000, 'Sin')],
  'nested loops that do nothing': [/limit of 200000/, () => nestedLoops(3, 10_000, 'Identity')],
  'functions that double': [/functions, inlined/, () => doublingFunctions(14)],
  'a call with a long name': [/unpacks to over/, callWithLongName],
  'deep nesting': [/limit of 16/, () => nestedLoops(17, 1, 'Sin')],
  'a long sequence': [/limit (is|of) 10000/, () => recurrent(10_001)],
  'a wide join in a loop': [
    FOLDING,
    () =>
      model(
        ROWS,
        [
          loop('x', 'y', [
            node(
              'Concat',
              times(10_000, () => 'y_in'),
              'wide',
              { axis: 1 },
            ),
            node('ReduceMax', 'wide', 'y_out', { axes: [1] }),
          ]),
        ],
        [integers('steps', [10_000], [])],
      ),
  ],
  'one operator of millions of nodes': [
    /limit of 200000/,
    () => model([1, 1, 1e7, 1, 1], [node('Conv', ['x', 'x'], 'y')]),
  ],
  'too many nodes': [
    /limit of 200000/,
    () =>
      model(
        ROWS,
        chain(200_002, 'x', 'y', (a, b) => node('Sin', a, b)),
      ),
  ],
};

/** No size suits its free axes, and each try finds that out only at the end. */
export const lateMismatch = () =>
  model(
    ['batch', 'height', 'width'],
    [
      loop(
        'x',
        'long',
        chain(4, 'long_in', 'long_out', (a, b) => node('Sin', a, b)),
      ),
      node('Reshape', ['long', 'odd'], 'y'),
    ],
    [integers('steps', [10_000], []), integers('odd', [7, 11, 13])],
  );

const KERNEL = weight('w', [4, 4]);
const afterLayer = (nodes, stored = []) =>
  model(ROWS, [node('MatMul', ['x', 'w'], 'h'), ...nodes], [KERNEL, ...stored]);

export const LARGE = {
  chain: (count) => afterLayer(chain(count, 'h', 'y', (a, b) => node('Sin', a, b))),
  layers: (count) =>
    afterLayer(
      chain(count / 2, 'h', 'y', (a, b, i) => [node('MatMul', [a, `w${i}`], `${b}_sum`), node('Tanh', `${b}_sum`, b)]),
      times(count / 2, (i) => weight(`w${i}`, [4, 4])),
    ),
  'fan-out': (count) =>
    afterLayer(
      [
        ...times(count, (i) => node('Mul', ['h', `c${i}`], `b${i}`)),
        node(
          'Mean',
          times(count, (i) => `b${i}`),
          'y',
        ),
      ],
      times(count, (i) => floats(`c${i}`, [2 + i / count], [])),
    ),
  'nested joins': (count) =>
    afterLayer(
      [
        ...chain(count, 'h', 'wide', (a, b) => node('Concat', [a, 'x'], b, { axis: 1 })),
        node('Slice', ['wide', 'start', 'end', 'axis'], 'y'),
      ],
      [integers('start', [0]), integers('end', [4]), integers('axis', [1])],
    ),
  'views of a weight': (count) =>
    model(
      ROWS,
      [
        ...chain(count / 2, 'w', 'kernel', (a, b, i) => [
          node('Transpose', a, `${b}_turned`),
          node('Reshape', [`${b}_turned`, i + 1 < count / 2 ? 'flat' : 'square'], b),
        ]),
        node('MatMul', ['x', 'kernel'], 'h'),
        node('MatMul', ['h', 'w'], 'y'),
      ],
      [KERNEL, integers('flat', [2, 8]), integers('square', [4, 4])],
    ),
  // About 20 nodes each.
  'half as many recurrent steps': (count) => recurrent(count / 2),
};

/** Very many paths lead from its kernel back to the one stored tensor. */
export const manyPaths = () =>
  model(
    ROWS,
    [
      ...chain(7, 'w', 'kernel', (a, b) => [
        node(
          'Concat',
          times(1000, () => a),
          `${b}_all`,
          { axis: 1 },
        ),
        node('Slice', [`${b}_all`, 'start', 'end', 'axis'], b),
      ]),
      node('MatMul', ['x', 'kernel'], 'h'),
      node('MatMul', ['h', 'w'], 'y'),
    ],
    [KERNEL, integers('start', [2]), integers('end', [6]), integers('axis', [1])],
  );
