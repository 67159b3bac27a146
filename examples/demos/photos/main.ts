import { type ImageOptions, imageToTensor, Trainer } from 'wasmfit';
import { acceptDrops, addModelPicker, download, fileButton, type ModelFile, shippedFile } from '../common/files';
import { busy, byId, inTurn, showShares } from '../common/page';
import { Plot } from '../common/plot';
import { Camera } from './camera';
import { addClass, readClasses, readPicture } from './classes';

const FROM_FILE = 'As the file says';
const PIXEL_VALUES: Record<string, ImageOptions> = {
  [FROM_FILE]: {},
  '0 to 1': { range: [0, 1] },
  '−1 to 1': { range: [-1, 1] },
  '0 to 255': { range: [0, 255] },
  ImageNet: { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] },
};
const STEPS = 300;
const BATCH_SIZE = 16;
const FRAME_MS = 100;

let backbone: ModelFile;
let taught: { trainer: Trainer; options: ImageOptions; extension: string } | undefined;
const plot = new Plot(byId('plot'), 'epoch');
const camera = new Camera(byId<HTMLVideoElement>('camera'), showSource);
const picture = byId<HTMLCanvasElement>('picture');
const pixels = byId<HTMLSelectElement>('pixels');
pixels.append(new Option('Choose…', ''), ...Object.keys(PIXEL_VALUES).map((name) => new Option(name)));

const load = ({ bytes, externalData }: ModelFile) => Trainer.load(bytes, { externalData, seed: 1 });

/** A wrong range of pixel values would spoil the features without any error, so it is never guessed. */
async function useBackbone(file: ModelFile, note = '', pixelValues = ''): Promise<void> {
  const trainer = await load(file);
  const weights = trainer.layers.reduce((sum, { parameters }) => sum + parameters, 0);
  pixels.value = trainer.normalization ? FROM_FILE : pixelValues;
  byId('backbone').textContent = `${file.name}, ${weights.toLocaleString('en')} weights. ${note}`;
  backbone = file;
  await trainer.dispose();
}

async function train(): Promise<string> {
  const classes = readClasses(byId('classes')).filter(({ pictures }) => pictures.length);
  const labels = classes.map(({ name }) => name);
  if (classes.length < 2) throw new Error('Add pictures to two classes or more.');
  if (labels.includes('') || new Set(labels).size < labels.length)
    throw new Error('Give each class a name of its own.');
  if (!pixels.value) throw new Error(`Choose the pixel values that ${backbone.name} expects: its file does not say.`);

  const start = performance.now();
  const trainer = await load(backbone);
  const options: ImageOptions = { trainer, fit: 'cover', ...PIXEL_VALUES[pixels.value] };
  try {
    const x = await Promise.all(classes.flatMap(({ pictures }) => pictures.map((one) => imageToTensor(one, options))));
    const y = classes.flatMap(({ name, pictures }) => pictures.map(() => name));
    await trainer.replaceHead({ labels });
    await trainer.compile({ loss: 'sparseCategoricalCrossentropy', metrics: ['accuracy'] });
    plot.clear();
    const epochs = Math.ceil(STEPS / Math.ceil(y.length / BATCH_SIZE));
    await trainer.fit(x, y, { epochs, batchSize: BATCH_SIZE, callbacks: { onEpochEnd: plot.add } });
  } catch (error) {
    await trainer.dispose();
    throw error;
  }
  await taught?.trainer.dispose();
  taught = { trainer, options, extension: /\.(onnx|circle)$/i.exec(backbone.name)?.[0] ?? '.tflite' };
  byId('download').disabled = false;
  await guess();
  return `Learned ${labels.length} classes in ${((performance.now() - start) / 1000).toFixed(1)} s.`;
}

async function guess(): Promise<void> {
  const source = camera.running ? camera.frame() : !picture.hidden && picture;
  if (!taught || !source) return byId('guesses').replaceChildren();
  const { data } = await taught.trainer.predict(await imageToTensor(source, taught.options));
  showShares(byId('guesses'), taught.trainer.labels ?? [], data, 5);
}

function showSource(): void {
  picture.hidden = true;
  byId('toggle-camera').textContent = camera.running ? 'Stop camera' : 'Start camera';
  inTurn(guess);
}

function tryPicture([file]: File[]): void {
  inTurn(async () => {
    const canvas = await readPicture(file);
    camera.stop();
    Object.assign(picture, { width: canvas.width, height: canvas.height, hidden: false });
    picture.getContext('2d')?.drawImage(canvas, 0, 0);
  });
}

async function watchCamera(): Promise<void> {
  if (camera.running) await inTurn(guess);
  setTimeout(watchCamera, FRAME_MS);
}

const newClass = () => addClass(byId('classes'), () => camera.start().then(() => camera.frame()));
newClass();
newClass();
byId('add-class').onclick = newClass;
byId('train').onclick = () => busy('Training…', train);
byId('toggle-camera').onclick = () => inTurn(() => (camera.running ? camera.stop() : camera.start()));
byId('download').onclick = () =>
  inTurn(async () => taught && download(`photos${taught.extension}`, await taught.trainer.exportModel()));
byId('sources').append(fileButton('Try a picture', 'image/*', tryPicture));
acceptDrops(byId('try'), tryPicture);
addModelPicker(byId('model-picker'), useBackbone);
watchCamera();

const NOTE = 'It has seen only drawn shapes, so it goes by colour and outline. A MobileNet tells far more apart.';
busy('Loading…', async () => useBackbone(await shippedFile('backbone.tflite'), NOTE, '0 to 1'));
