// Files with a fixed batch, in which converters fold a broadcast into its weight, or leave only the length free.
import { expect, test } from 'vitest';
import { floats, integers, model, node, weight } from './onnx-writer.mjs';
import { expectClose, load, randomFloats } from './support.mjs';

const ROW = [0.5, -0.25, 0.125, 0.75];
const thrice = (row) => [...row, ...row, ...row];

/** A dense layer, `shift`, and another. */
const network = (batch, stored, nodes = []) =>
  model(
    [batch, 4],
    [
      ...nodes,
      node('MatMul', ['x', 'first'], 'a'),
      node('Add', ['a', 'shift'], 'b'),
      node('Tanh', 'b', 'c'),
      node('MatMul', ['c', 'second'], 'y'),
    ],
    [weight('first', [4, 4]), weight('second', [4, 2]), ...stored],
  );

async function train(file) {
  const [x, y] = [randomFloats(5 * 4), randomFloats(5 * 2, 2)];
  const trainer = await load(file);
  await trainer.compile({ loss: 'meanSquaredError', optimizer: { name: 'sgd', learningRate: 0.5 } });
  const { loss } = await trainer.fit(x, y, { epochs: 3, batchSize: 4, shuffle: false });
  return { trainer, x, loss, predicted: (await trainer.predict(x)).data };
}

test.each([
  ['as it is', ROW, [floats('shift', thrice(ROW), [3, 4])]],
  ['all zero', [0, 0, 0, 0], [floats('shift', Array(12).fill(0), [3, 4])]],
  [
    'transposed',
    ROW,
    [
      floats(
        'w',
        ROW.flatMap((value) => thrice([value])),
        [4, 3],
      ),
    ],
    [node('Transpose', 'w', 'shift')],
  ],
  ['flat', ROW, [floats('w', thrice(ROW), [1, 3, 4]), integers('to', [3, 4])], [node('Reshape', ['w', 'to'], 'shift')]],
  [
    'in part',
    ROW,
    [floats('w', thrice([...ROW, 1, 2, 3, 4]), [3, 8])],
    [node('Split', 'w', ['shift', 'rest'], { axis: 1 })],
  ],
])('a weight that is stored for each sample, %s, trains and exports as one', async (_, row, stored, nodes) => {
  const expected = await train(network('batch', [floats('shift', row)]));
  const { trainer, x, loss, predicted } = await train(network(3, stored, nodes));
  expectClose(loss, expected.loss);
  expectClose(predicted, expected.predicted);
  const reloaded = await load(await trainer.exportModel());
  expect(reloaded.inputs).toEqual(trainer.inputs);
  expect(await reloaded.getWeights()).toEqual(await trainer.getWeights());
  expectClose((await reloaded.predict(x)).data, expected.predicted);
});

test('weights of 0.1.0, in which only the first copy had trained, open with that copy throughout', async () => {
  const trainer = await load(network(3, [floats('shift', thrice(ROW), [3, 4])]));
  await trainer.setWeights({ shift: { data: Float32Array.of(1, 2, 3, 4, ...ROW, ...ROW), shape: [3, 4] } });
  expect([...(await trainer.getWeights()).shift.data]).toEqual(thrice([1, 2, 3, 4]));
});

/** An RNN over `x`, which has time first, and then `nodes` from its outputs `all` and `last`. */
const recurrent = (shape, nodes) =>
  model(
    shape,
    [node('RNN', ['x', 'w', 'r'], ['all', 'last'], { hidden_size: 3 }), ...nodes],
    [weight('w', [1, 3, 2]), weight('r', [1, 3, 3]), integers('zero', [0]), integers('one', [1])],
  );

test.each([
  ['its last step', [node('Squeeze', ['last', 'zero'], 'y')]],
  ['every step', [node('Squeeze', ['all', 'one'], 'y')]],
])('a free length before a batch of 1 is not taken for the batch, when the output is %s', async (_, nodes) => {
  const x = { data: randomFloats(5 * 4 * 2), shape: [5, 4, 2] };
  const expected = await (await load(recurrent(['steps', 'batch', 2], nodes))).predict(x);
  const { data, shape } = await (await load(recurrent(['steps', 1, 2], nodes))).predict(x);
  expect(shape).toEqual(expected.shape);
  expectClose(data, expected.data);
});

test('a free batch before one channel stays the batch, even with a 1 baked into a reshape', async () => {
  const nodes = [node('Reshape', ['x', 'to'], 'flat'), node('MatMul', ['flat', 'w'], 'y')];
  const trainer = await load(model(['N', 1, 4], nodes, [integers('to', [1, -1]), weight('w', [4, 2])]));
  expect(trainer.inputs[0].shape).toEqual([null, 1, 4]);
  expect((await trainer.predict(randomFloats(12))).shape).toEqual([3, 2]);
});
