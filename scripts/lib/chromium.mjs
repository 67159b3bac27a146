// The user's own Chromium, for tests and the benchmark.
import { existsSync } from 'node:fs';
import { fail, findProgram } from './process.mjs';

export const HOW_TO_GET_CHROMIUM = 'Install Chromium or Chrome (`apt install chromium`), or set CHROMIUM to its path.';

const MAC_APPS = ['Chromium', 'Google Chrome'].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);
const QUIET = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];

export function findChromium() {
  return (
    process.env.CHROMIUM || (findProgram('chromium', 'chromium-browser', 'google-chrome') ?? MAC_APPS.find(existsSync))
  );
}

/** @param {string[]} [args] */
export function chromiumCommand(args = []) {
  const executablePath = findChromium() ?? fail(`This needs Chromium. ${HOW_TO_GET_CHROMIUM}`);
  return { executablePath, args: [...QUIET, '--no-first-run', ...args] };
}

/** @param {string[]} [args] */
export async function launchChromium(args) {
  const { chromium } = await import('playwright-core');
  return chromium.launch(chromiumCommand(args));
}
