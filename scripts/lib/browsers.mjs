// Runs a function in a new Chromium, Firefox or WebKit. The page reports back by itself, so there is no driver, which
// would keep a hidden tab from being throttled.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { chromiumCommand } from './chromium.mjs';
import { findProgram } from './process.mjs';
import { serve } from './server.mjs';

/** @typedef {(url: string) => Promise<() => Promise<void>>} Opener Shows a page, and returns what closes it. */

const FIREFOX_PREFERENCES = {
  'app.normandy.enabled': false,
  'app.update.auto': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'dom.disable_open_during_load': false,
  'dom.max_script_run_time': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'termsofuse.bypassNotification': true,
};

/**
 * Starts a browser with a new home folder, in a process group that is ended with it.
 * @param {string} program
 * @param {(home: string) => string[]} prepare Gives the arguments.
 */
function start(program, prepare) {
  const home = mkdtempSync(join(tmpdir(), 'wasmfit-browser-'));
  // JSC_ variables are the options of WebKit's engine.
  const inherited = Object.entries(process.env).filter(([name]) => /^(PATH$|JSC_)/.test(name));
  const env = { ...Object.fromEntries(inherited), HOME: home, TMPDIR: home };
  const child = spawn(program, prepare(home), { env, detached: true, stdio: 'ignore' });
  const exited = once(child, 'exit');
  const stop = () => child.pid && child.exitCode === null && process.kill(-child.pid);
  process.once('exit', stop);
  return async () => {
    process.off('exit', stop);
    stop();
    await exited;
    rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  };
}

/** @satisfies {Record<string, Opener>} */
const OPENERS = {
  async chromium(url) {
    const { executablePath, args } = chromiumCommand();
    // Chromium does not start as root with its sandbox.
    if (process.getuid?.() === 0) args.push('--no-sandbox');
    const flags = [...args, '--headless', '--disable-gpu', '--disable-popup-blocking', '--use-mock-keychain'];
    return start(executablePath, (home) => [...flags, `--user-data-dir=${home}`, url]);
  },
  async firefox(url) {
    const firefox = findProgram('firefox-esr', 'firefox');
    if (!firefox) throw new Error('This needs Firefox on PATH: `apt install firefox-esr`.');
    return start(firefox, (home) => {
      const lines = Object.entries(FIREFOX_PREFERENCES).map(([name, value]) => `user_pref("${name}", ${value});\n`);
      writeFileSync(join(home, 'user.js'), lines.join(''));
      return ['--headless', '--no-remote', '--profile', home, url];
    });
  },
  async webkit(url) {
    const candidates = readdirSync('/usr/lib').map((folder) => `/usr/lib/${folder}/webkit2gtk-4.1/MiniBrowser`);
    const [browser, xvfb] = [candidates.find(existsSync), findProgram('xvfb-run')];
    if (!browser || !xvfb) throw new Error('This needs WebKitGTK: `apt install webkit2gtk-driver xvfb xauth`.');
    return start(xvfb, () => ['--auto-servernum', browser, url]);
  },
};

/** @typedef {keyof typeof OPENERS} Browser */

/**
 * Calls a function that a module exports, on a page where `wasmfit` names /wasmfit/index.js.
 * @param {Browser} browser
 * @param {import('./server.mjs').Site} site
 * @param {{ module: string, name: string, argument: unknown, seconds: number }} call
 * @returns {Promise<{ value: any, sent: string[] }>} What it returned, and the files that the page fetched.
 */
export async function callInBrowser(browser, site, { module, name, argument, seconds }) {
  const page = `<!doctype html>
    <script type="importmap">{ "imports": { "wasmfit": "/wasmfit/index.js" } }</script>
    <script type="module">
      const { module, name, argument } = await (await fetch('/call.json')).json();
      const outcome = await import(module).then((exports) => exports[name](argument))
        .then((value) => ({ value }), (error) => ({ error: String(error?.message ?? error) }));
      fetch('/outcome', { method: 'POST', body: JSON.stringify(outcome) });
    </script>`;
  const reports = new EventTarget();
  /** @type {import('./server.mjs').Site['routes']} */
  const routes = {
    '/index.html': () => page,
    '/call.json': () => JSON.stringify({ module, name, argument }),
    '/outcome': async (request) =>
      `${reports.dispatchEvent(new CustomEvent('outcome', { detail: await json(request) }))}`,
  };
  const server = await serve({ ...site, routes });
  let close;
  try {
    const reported = once(reports, 'outcome', { signal: AbortSignal.timeout(seconds * 1000) }).catch(() => [
      { detail: { error: `${browser} gave no answer in ${seconds} s` } },
    ]);
    close = await OPENERS[browser](server.url);
    const [{ detail }] = await reported;
    if ('error' in detail) throw new Error(detail.error);
    return { value: detail.value, sent: server.sent };
  } finally {
    await close?.();
    server.close();
  }
}
