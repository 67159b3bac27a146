// The built demos in Chromium, watched for errors and for requests that leave.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { launchChromium } from '../../scripts/lib/chromium.mjs';
import { root } from '../../scripts/lib/process.mjs';
import { serve } from '../../scripts/lib/server.mjs';

// Below the root, as on a project page of a static host.
const server = await serve({ folders: { '/demos/': join(root, 'examples/demos/dist') } });
const browser = await launchChromium(['--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream']);
afterAll(() => browser.close().then(server.close));

export const MARKUP = '<img src=x>';

/** Runs `story` on a demo. `links` are the addresses that the story itself asks the page to open. */
export async function visit(demo, story, { links = [], ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1200, height: 760 }, ...options });
  await context.addInitScript(() => {
    let state = 1;
    Math.random = () => {
      state = (state * 48_271) % 2_147_483_647;
      return state / 2_147_483_647;
    };
  });
  const problems = [];
  context.on('request', (request) => {
    const url = request.url();
    const allowed = url.startsWith(`${server.url}/demos/`) || url.startsWith('blob:') || links.includes(url);
    if (!allowed || request.method() !== 'GET' || url.includes('?')) problems.push(`${request.method()} ${url}`);
  });
  context.on('weberror', (error) => problems.push(error.error().message));
  context.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  try {
    const page = await context.newPage();
    page.setDefaultTimeout(60_000);
    await page.goto(`${server.url}/demos/`);
    await page.locator(`a[href="${demo}/"]`).click();
    await idle(page);
    await story(page);
    assert.deepEqual(problems, []);
    assert.equal(await page.locator('img[src="x"]').count(), 0);
    await assertSealed(page);
  } finally {
    await context.close();
  }
}

async function assertSealed(page) {
  const other = await serve({ routes: { '/open': () => 'yes' }, headers: { 'access-control-allow-origin': '*' } });
  const reached = await page.evaluate((url) => fetch(url).then(Boolean, () => false), `${other.url}/open`);
  other.close();
  assert.equal(reached, false, 'the policy lets a request leave');
}

export const idle = (page) => page.locator('#controls:not([disabled])').waitFor();
export const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
export const failure = (page) => page.locator('#status.failed').textContent();

/** Waits for a message, and fails at once on an error. */
export async function told(page, text) {
  const status = page.locator('#status', { hasText: text }).or(page.locator('#status.failed'));
  assert.match(await status.textContent(), text);
}

export async function chooseFiles(button, files) {
  const [chooser] = await Promise.all([button.page().waitForEvent('filechooser'), button.click()]);
  await chooser.setFiles(files);
}

export async function dropFiles(target, files) {
  const listed = files.map(({ name, buffer }) => [name, buffer.toString('base64')]);
  await target.evaluate((node, list) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of list)
      dataTransfer.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
    node.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true, cancelable: true }));
  }, listed);
}

export async function downloaded(page, button) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, button)]);
  return download.path();
}

/** At desktop and phone width, where nothing may scroll sideways. */
export async function photograph(page, name) {
  await page.locator('#status:empty').waitFor({ state: 'attached' });
  for (const [size, width] of Object.entries({ phone: 360, desktop: 1200 })) {
    await page.setViewportSize({ width, height: 760 });
    const path = join(root, `build/screenshots/${name}-${size}.png`);
    await page.screenshot({ path, fullPage: true });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
}
