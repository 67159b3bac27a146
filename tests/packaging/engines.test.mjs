// The reference cases in three engines: on an ordinary page, and on two threads of an isolated one.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { callInBrowser } from '../../scripts/lib/browsers.mjs';
import { root } from '../../scripts/lib/process.mjs';
import { ISOLATION } from '../../scripts/lib/server.mjs';
import { CASES, expectClose, readCase } from '../web/support.mjs';

const cases = readdirSync(CASES).map((name) => ({ name, ...readCase(name) }));
const folders = { '/wasmfit/': join(root, 'dist'), '/cases/': CASES, '/tests/': join(root, 'tests/packaging') };
const asJson = (_, value) => (ArrayBuffer.isView(value) ? Array.from(value, Number) : value);
const sent = JSON.parse(
  JSON.stringify(
    cases.map((one) => ({ ...one, url: `/cases/${one.name}/${one.model}` })),
    asJson,
  ),
);

function judge({ before, after, stepLosses, tolerance, epochs }, outcome) {
  if (outcome.error) throw new Error(outcome.error);
  for (const [i, { data }] of before.entries()) expectClose(outcome.before[i], data, tolerance);
  if (!epochs) return;
  expectClose(outcome.losses, stepLosses, tolerance);
  for (const [i, { data }] of after.entries()) expectClose(outcome.after[i], data, tolerance);
}

async function replayIn(browser, headers, argument) {
  const call = { module: '/tests/replay.js', name: 'replayAll', argument, seconds: 400 };
  const { value: outcomes } = await callInBrowser(browser, { folders, headers }, call);
  for (const [i, outcome] of outcomes.entries())
    expect.soft(() => judge(cases[i], outcome), cases[i].name).not.toThrow();
  return outcomes.map(({ threads }) => threads);
}

for (const browser of ['chromium', 'firefox', 'webkit']) {
  test.each([1, 2])(`${browser} reproduces ${cases.length} cases on %i threads`, async (threads) => {
    // Unlike Safari, WebKitGTK keeps shared memory off even on an isolated page.
    vi.stubEnv('JSC_useSharedArrayBuffer', `${threads > 1}`);
    const used = await replayIn(browser, threads > 1 ? ISOLATION : {}, { cases: sent, threads });
    expect(used).toEqual(cases.map(() => threads));
  });
}

test('an isolated page without shared memory trains on one thread by default', async () => {
  vi.stubEnv('JSC_useSharedArrayBuffer', 'false');
  expect(await replayIn('webkit', ISOLATION, { cases: sent.slice(0, 1) })).toEqual([1]);
});

test.each(['chromium', 'firefox'])('%s trains on in a hidden tab, in a worker and on the page', async (browser) => {
  const call = { module: '/tests/hidden-tab.js', name: 'trainInFrontAndBehind', seconds: 200 };
  const { inFront, behind } = (await callInBrowser(browser, { folders }, call)).value;
  const { losses } = inFront[0];
  expect(losses).toHaveLength(2000);
  expect(losses.at(-1)).toBeLessThan(losses[0] / 10);
  expect(inFront).toEqual(Array(2).fill({ ended: 'AbortError', losses, tab: 'visible' }));
  expect(behind).toEqual(Array(2).fill({ ended: 'AbortError', losses, tab: 'hidden' }));
});
