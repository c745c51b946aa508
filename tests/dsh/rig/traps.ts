// Poisons, on `trapComponent()`, every WebAssembly instance made since it was loaded.
// `exhaustMemory()` allocates all that the newest instance may have, without touching it.
const TRAP_PLUGIN = `
  let generation = 0;
  globalThis.traps = 0;
  globalThis.trapComponent = () => void generation++;
  const { Instance } = WebAssembly;
  WebAssembly.Instance = function (module, imports) {
    const born = generation;
    const guard = (value, name) => typeof value !== 'function' || !name.includes('shoal') ? value : (...values) => {
      if (born === generation) return value(...values);
      globalThis.traps++;
      throw new WebAssembly.RuntimeError('unreachable');
    };
    const { exports } = new Instance(module, imports);
    if (exports.cabi_realloc) globalThis.exhaustMemory = () => {
      for (let size = 2 ** 28; size >= 1; size /= 4) {
        try { for (;;) exports.cabi_realloc(0, 0, 1, size); } catch {}
      }
      globalThis.exhaustedBytes = exports.memory.buffer.byteLength;
    };
    return { exports: Object.fromEntries(Object.entries(exports).map(([name, value]) => [name, guard(value, name)])) };
  };
  export const apply = (ctx) => void ctx.provide('trapReady', true);`;

/** Options for a host in which `globalThis.trapComponent()` makes the component trap at its next call. */
export function trappable(world) {
  return { plugins: [world.plugin(TRAP_PLUGIN)], patch: [{ id: 'shoal', inject: ['trapReady'] }] };
}
