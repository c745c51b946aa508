// The JavaScript steps of `cargo xtask build`:
//   node build.mjs transpile <component.wasm>   writes generated/, which src/ imports
//   node build.mjs plugin <directory>           writes the plugin, its web client and the component's core modules
import { copyFile, mkdir, readFile, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const project = dirname(fileURLToPath(import.meta.url));
const generated = join(project, 'generated');

async function transpile(component) {
  const { transpileBytes } = await import('@bytecodealliance/jco-transpile');
  const { files } = await transpileBytes(await readFile(component), {
    name: 'shoal',
    outDir: generated,
    instantiation: 'sync',
    wasiShim: false,
    perfSyncFastPath: true,
    // Every host parses the bindings as it starts.
    minify: true,
  });
  await rm(generated, { recursive: true, force: true });
  for (const [path, bytes] of Object.entries(files)) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, bytes);
  }
}

async function plugin(directory) {
  const { build } = await import('esbuild');
  await build({
    absWorkingDir: project,
    entryPoints: ['src/index.ts'],
    outdir: directory,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node22',
    // dsh supplies its own packages, and tests errors against its own classes.
    external: ['@deepseek-ai/*'],
  });
  await build({
    absWorkingDir: project,
    entryPoints: ['src/panel/client/index.tsx'],
    outfile: join(directory, 'client.js'),
    bundle: true,
    format: 'cjs',
    target: 'es2023',
    charset: 'utf8',
    loader: { '.css': 'text' },
    // dsh's page loads a plugin as a factory, and supplies React to it.
    external: ['react', 'react/jsx-runtime'],
    banner: { js: 'window.__ModuleLoader__.load({id:"dsh-shoal",factory(require){var module={exports:{}};' },
    footer: { js: 'return module.exports}});' },
  });
  for (const name of await readdir(generated)) {
    if (name.endsWith('.wasm')) await copyFile(join(generated, name), join(directory, name));
  }
}

const [step, path] = process.argv.slice(2);
await { transpile, plugin }[step](path);
