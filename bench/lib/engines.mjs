// Runs each job alone, in a new process or browser.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { callInBrowser } from '../../scripts/lib/browsers.mjs';
import { condaEnvironment } from '../../scripts/lib/conda.mjs';
import { root } from '../../scripts/lib/process.mjs';
import { ISOLATION } from '../../scripts/lib/server.mjs';

export const ENGINES = {
  node: `Node ${Number.parseInt(process.versions.node, 10)}`,
  node20: 'Node 20',
  node24: 'Node 24',
  chromium: 'Chromium',
  firefox: 'Firefox',
};

/** @typedef {keyof typeof ENGINES} Engine */

/** @type {(engines: Engine[]) => Engine} */
export const firstNode = (engines) => engines.find((name) => name.startsWith('node')) ?? 'node';

const SECONDS = 120;

/**
 * @param {Engine} engine
 * @param {string} job A file of jobs/ and one of its functions: "wasmfit.step".
 * @param {{ threads?: number } & Record<string, unknown>} argument
 * @returns {Promise<{ value: any, sent?: string[] }>}
 */
export async function call(engine, job, argument) {
  const [module, name] = job.split('.');
  if (engine === 'chromium' || engine === 'firefox') {
    const served = ['bench', 'build', 'tests'].map((folder) => [`/${folder}/`, join(root, folder)]);
    const folders = { '/wasmfit/': join(root, 'dist'), ...Object.fromEntries(served) };
    // Without isolation, no peer can start threads.
    const site = { folders, headers: (argument.threads ?? 1) > 1 ? ISOLATION : {} };
    return callInBrowser(engine, site, { module: `/build/bench/jobs/${module}.js`, name, argument, seconds: SECONDS });
  }
  const node = engine === 'node' ? process.execPath : join(condaEnvironment(engine), 'bin/node');
  const args = ['bench/lib/child.mjs', JSON.stringify({ module, name, argument })];
  const { stdout } = await promisify(execFile)(node, args, { cwd: root, timeout: SECONDS * 1000, maxBuffer: 1e8 });
  const outcome = JSON.parse(stdout.slice(stdout.lastIndexOf('\n')));
  if ('error' in outcome) throw new Error(outcome.error);
  return outcome;
}

/**
 * Like `call`, with progress on stderr. A job that fails gives null, after its reason.
 * @type {(...args: Parameters<typeof call>) => Promise<any>}
 */
export async function measure(engine, job, argument) {
  const label = [engine, job, JSON.stringify(argument)].join(' ');
  try {
    const { value } = await call(engine, job, argument);
    console.error(typeof value === 'number' ? `${label}: ${value.toPrecision(3)}` : label);
    return value;
  } catch (error) {
    console.error(`${label} fails: ${/** @type {Error} */ (error).message.split('\n')[0].slice(0, 200)}`);
    if (job.startsWith('wasmfit.')) process.exitCode = 1;
    return null;
  }
}
