// The model, the user's drawings, and how both are kept on this device.
import { del, get, set } from 'idb-keyval';
import { type Callbacks, Trainer } from 'wasmfit';
import { shippedFile } from '../common/files';
import { SIDE, type Strokes, toPixels, variation } from './strokes';

const SAVED_MODEL = 'indexeddb://handwriting-demo';
const SAVED_DRAWINGS = 'handwriting-demo-drawings';
const VARIATIONS = 600;

export interface Drawing {
  label: string;
  strokes: Strokes;
}

interface Sample {
  pixels: Float32Array;
  label: string;
}

/** Each record of the file is a digit and then its pixels. */
async function loadDigits(name: string): Promise<Sample[]> {
  const bytes = new Uint8Array(await (await shippedFile(name)).bytes.arrayBuffer());
  const size = 1 + SIDE * SIDE;
  return Array.from({ length: bytes.length / size }, (_, i) => ({
    label: `${bytes[i * size]}`,
    pixels: Float32Array.from(bytes.subarray(i * size + 1, (i + 1) * size), (value) => value / 255),
  }));
}

const loadShipped = async () => Trainer.load((await shippedFile('digits.tflite')).bytes, { seed: 1 });

/** Whether the trainer reads each sample correctly. */
async function verdicts(trainer: Trainer, samples: Sample[]): Promise<boolean[]> {
  if (!samples.length) return [];
  const { data, shape } = await trainer.predict(samples.map(({ pixels }) => pixels));
  return samples.map(({ label }, i) => {
    const row = data.subarray(i * shape[1], (i + 1) * shape[1]);
    return trainer.labels?.[row.indexOf(Math.max(...row))] === label;
  });
}

export class Reader {
  private constructor(
    private readonly original: Trainer,
    private readonly strangers: Sample[],
    public trainer: Trainer,
    public drawings: Drawing[],
  ) {}

  static async open(): Promise<Reader> {
    const saved = (await Trainer.listSaved()).includes(SAVED_MODEL);
    const trainer = await (saved ? Trainer.load(SAVED_MODEL) : loadShipped());
    return new Reader(
      await loadShipped(),
      await loadDigits('held-out.bin'),
      trainer,
      (await get(SAVED_DRAWINGS)) ?? [],
    );
  }

  /** The model's, then those that it has yet to learn. */
  get labels(): string[] {
    return [...new Set([...(this.trainer.labels ?? []), ...this.drawings.map(({ label }) => label)])];
  }

  async setDrawings(drawings: Drawing[]): Promise<void> {
    await set(SAVED_DRAWINGS, drawings);
    this.drawings = drawings;
  }

  async learn(callbacks: Callbacks): Promise<void> {
    const { trainer, drawings } = this;
    const newLabels = this.labels.slice(trainer.labels?.length);
    if (newLabels.length) await trainer.addClasses(newLabels);

    const variations = Array.from({ length: Math.max(VARIATIONS, drawings.length) }, (_, i) => {
      const { label, strokes } = drawings[i % drawings.length];
      return { label, pixels: variation(strokes) };
    });
    // Other people's digits are mixed in, so that it does not forget those that the user has not drawn.
    const samples = [...variations, ...(await loadDigits('rehearsal.bin'))];
    await trainer.compile({ loss: 'sparseCategoricalCrossentropy', metrics: ['accuracy'], trainable: 'all' });
    const [x, y] = [samples.map(({ pixels }) => pixels), samples.map(({ label }) => label)];
    await trainer.fit(x, y, { epochs: 4, batchSize: 64, callbacks });
    await trainer.save(SAVED_MODEL);
  }

  /** Verdicts of the original model and of the current one. */
  async score(): Promise<Record<'own' | 'strangers', boolean[][]>> {
    const own = this.drawings.map(({ label, strokes }) => ({ label, pixels: toPixels(strokes) }));
    const both = (samples: Sample[]) =>
      Promise.all([verdicts(this.original, samples), verdicts(this.trainer, samples)]);
    return { own: await both(own), strangers: await both(this.strangers) };
  }

  async erase(): Promise<void> {
    await Promise.all([Trainer.deleteSaved(SAVED_MODEL), del(SAVED_DRAWINGS), this.trainer.dispose()]);
    this.trainer = await loadShipped();
    this.drawings = [];
  }
}
