// node tests/fuzz/run.mjs [--seconds 600] [tflite] [onnx] [onert]
// The corpus grows in build/fuzz/corpus/, where any file that you add is a seed. Findings go to build/fuzz/findings/.
import { copyFileSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { chooseNames, root, run } from '../../scripts/lib/process.mjs';
import { installDependencies } from '../../scripts/lib/stale.mjs';
import { toolchainEnvironment } from '../../scripts/lib/toolchain.mjs';

const EXTENSIONS = { tflite: ['.tflite', '.circle'], onnx: ['.onnx'], onert: [] };
const LARGEST_FILE = 24_000;

function seedCorpus(target) {
  const corpus = join(root, 'build/fuzz/corpus', target);
  mkdirSync(corpus, { recursive: true });
  for (const folder of ['tests/reference/cases', 'tests/fuzz/corpus']) {
    for (const name of readdirSync(join(root, folder), { recursive: true })) {
      const path = join(root, folder, name);
      if (!EXTENSIONS[target].includes(extname(name)) || statSync(path).size > LARGEST_FILE) continue;
      copyFileSync(path, join(corpus, name.replaceAll('/', '-')));
    }
  }
  return corpus;
}

const options = { seconds: { type: 'string', default: '600' } };
const { values, positionals } = parseArgs({ allowPositionals: true, options });
const targets = chooseNames('target', positionals, Object.keys(EXTENSIONS));

installDependencies();
const env = toolchainEnvironment();
run('cmake', ['--preset', 'native', '-B', 'build/fuzz', '-DWASMFIT_FUZZ=ON'], { env });
run('cmake', ['--build', 'build/fuzz', '--target', ...targets.map((target) => `${target}_fuzzer`)], { env });
mkdirSync(join(root, 'build/fuzz/findings'), { recursive: true });
for (const target of targets) {
  const caps = [`-max_total_time=${values.seconds}`, '-timeout=60', '-rss_limit_mb=3000', `-max_len=${LARGEST_FILE}`];
  // The mutators change one thing in a valid file, which more changes on top would mostly spoil.
  // Without the second flag, a few long recurrent layers take most of the time.
  const strategy = ['-mutate_depth=2', '-entropic_scale_per_exec_time=1'];
  const flags = [...caps, ...strategy, `-artifact_prefix=build/fuzz/findings/${target}-`];
  run('nice', ['-n', '19', `build/fuzz/tests/fuzz/${target}_fuzzer`, ...flags, seedCorpus(target)], { env });
}
