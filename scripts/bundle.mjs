// Makes dist/ from web/ and the modules that CMake linked.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { minify } from 'terser';
import { npmProgram, run } from './lib/process.mjs';

const LINKED = 'build/wasm/bindings';
const GENERATED = 'build/generated';

/** @param {string} path */
const readText = (path) => readFileSync(path, 'utf8');

/**
 * The same module for an unshared memory, which pages without isolation need: one flag of its memory import differs.
 * @param {Buffer} wasm
 */
function withUnsharedMemory(wasm) {
  // The import's kind (memory), its flags (a maximum, shared), 4 MiB and 4 GiB in pages.
  const at = wasm.indexOf(Buffer.from([2, 3, 64, 0x80, 0x80, 0x04]));
  if (at < 0) throw new Error('The module does not import the shared memory that web/engine/runtime.ts makes.');
  const twin = Buffer.from(wasm);
  twin[at + 1] = 1;
  return twin;
}

/** @param {string[]} builds */
const moduleNames = (builds) => builds.flatMap((name) => [name, `onnx-${name}`]);

/** @param {string[]} builds */
function writeModules(builds) {
  for (const name of moduleNames(['simd', 'relaxed'])) {
    // A quick build has one set of kernels, which then stands for both.
    const linked = builds.length > 1 ? name : name.replace(/simd|relaxed/, builds[0]);
    const wasm = readFileSync(`${LINKED}/${linked}.wasm`);
    writeFileSync(`dist/${name}-shared.wasm`, wasm);
    writeFileSync(`dist/${name}.wasm`, withUnsharedMemory(wasm));
  }
}

/**
 * One glue serves every module. It is always handed an instance, so it must not lead bundlers to a file.
 * @param {string[]} builds
 */
function writeGlue(builds) {
  const [glue, ...others] = moduleNames(builds).map((name) =>
    readText(`${LINKED}/${name}.mjs`).replaceAll(`${name}.wasm`, ''),
  );
  if (others.some((other) => other !== glue)) throw new Error('The builds no longer have the same glue.');
  writeFileSync(`${GENERATED}/native.js`, glue.replaceAll('import.meta.url', '""'));
  writeFileSync(`${GENERATED}/native.d.ts`, execFileSync(process.execPath, [`${LINKED}/declarations.cjs`]));
}

/**
 * @param {'browser' | 'node'} platform
 * @param {string} entry
 * @param {string} output
 */
async function bundle(platform, entry, output) {
  const downloaded = platform === 'browser' && !process.env.WASMFIT_QUICK;
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    format: 'esm',
    platform,
    target: 'es2022',
    // The packages' Node builds bring a `require` shim or a worker pool that we do not use.
    alias: { '#platform': `./web/platform/${platform}.ts`, fflate: 'fflate/browser' },
    mainFields: ['module', 'main'],
    minifySyntax: downloaded,
    write: false,
  });
  const { text } = outputFiles[0];
  // Terser's output gzips 6% smaller than esbuild's own.
  const compress = { passes: 3, hoist_funs: true };
  const { code = text } = downloaded ? await minify(text, { module: true, ecma: 2020, compress }) : {};
  // Minifying drops the comments that keep bundlers from following the import of our own files.
  const hinted = code.replace(/\bimport\((?=\w+\))/g, '$&/* webpackIgnore: true */ /* @vite-ignore */');
  writeFileSync(`dist/${output}`, hinted);
}

/**
 * Copies a declaration file and those that it imports: only the public ones.
 * @param {string} path
 * @param {Set<string>} copied
 */
function copyDeclarations(path, copied = new Set()) {
  if (copied.has(path)) return;
  copied.add(path);
  const source = join(GENERATED, 'types', path);
  mkdirSync(dirname(join('dist/types', path)), { recursive: true });
  copyFileSync(source, join('dist/types', path));
  for (const [, imported] of readText(source).matchAll(/from '(\..*)\.js'/g)) {
    copyDeclarations(join(dirname(path), `${imported}.d.ts`), copied);
  }
}

const builds = readText(`${LINKED}/builds.txt`).split(';');
for (const folder of ['dist', GENERATED]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
}
writeModules(builds);
writeGlue(builds);
await Promise.all([
  bundle('browser', 'web/index.ts', 'index.js'),
  bundle('browser', 'web/worker.ts', 'worker.js'),
  bundle('browser', 'web/files/zip.ts', 'zip.js'),
  bundle('browser', 'web/federated/index.ts', 'federated.js'),
  bundle('node', 'web/index.ts', 'node.js'),
  bundle('node', 'web/worker.ts', 'node-worker.js'),
]);
run(npmProgram('tsc'), ['--noCheck']);
copyDeclarations('index.d.ts');
copyDeclarations('federated/index.d.ts');
