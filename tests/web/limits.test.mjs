// How quickly these end is measured by tests/fuzz/measure_limits.mjs.
import { expect, test } from 'vitest';
import { EXCESSIVE, LARGE, MEMORY_CAP } from './demanding-models.mjs';
import { lateMismatch, manyPaths } from './demanding-onnx.mjs';
import { expectFailure, load, randomFloats, runNode, scratchFolder } from './support.mjs';

test('a file that asks for too much is refused for that, and not for running out of memory', async () => {
  const program = `
    import { EXCESSIVE, refusalOf } from ${JSON.stringify(new URL('demanding-models.mjs', import.meta.url))};
    const failures = {};
    for (const [name, [, make]] of Object.entries(EXCESSIVE)) failures[name] = await refusalOf(make());
    console.log(JSON.stringify(failures));`;
  const failures = JSON.parse(await runNode(program, scratchFolder(), [MEMORY_CAP]));
  for (const [name, [message]] of Object.entries(EXCESSIVE)) {
    expect(failures[name], name).toEqual({ code: 'LimitExceeded', message: expect.stringMatching(message) });
  }
});

test('the search for sizes that suit a model gives up', async () => {
  await expectFailure(load(lateMismatch()), 'InvalidModel', /cannot reshape/);
});

async function expectToLearn(file) {
  const trainer = await load(file);
  await trainer.compile({ loss: 'meanSquaredError', optimizer: { name: 'adam', learningRate: 1e-3 } });
  const x = randomFloats(trainer.inputs[0].shape.reduce((product, extent) => product * (extent ?? 2), 1));
  const y = randomFloats(8, 2);
  const { loss } = await trainer.trainOnBatch(x, y);
  expect((await trainer.evaluate(x, y)).loss).toBeLessThan(loss);
}

test.each([
  ['ONNX: chain', 30_000],
  ['ONNX: fan-out', 10_000],
  ['ONNX: nested joins', 10_000],
  ['ONNX: views of a weight', 30_000],
  ['ONNX: half as many recurrent steps', 4000],
  ['TFLite: chain', 30_000],
  ['TFLite: turns of a loop', 10_000],
])('%s: a size of %i neither overflows the stack nor stops training', (name, count) =>
  expectToLearn(LARGE[name](count)),
);

test('finding weights does not follow every path to one', () => expectToLearn(manyPaths()));
