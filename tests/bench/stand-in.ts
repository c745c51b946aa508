// No model's context holds megabytes, so the model names such content and the host's file service gets it whole.

export const STAND_IN_CONTENT = '<the content that the benchmark has put in the host>';

/** Runs in the host, after its clocks have started. */
function accept(ctx, mark) {
  const provider = Object.getPrototypeOf(ctx.get('fs'));
  const { writeText } = provider;
  provider.writeText = function (target, content, ...rest) {
    return writeText.call(this, target, content === mark ? globalThis.standIn : content, ...rest);
  };
}

function load(_, path, oldText, newText) {
  const text = process.getBuiltinModule('node:fs').readFileSync(path, 'utf8');
  // As the arguments of a call arrive.
  globalThis.standIn = JSON.parse(JSON.stringify(text.replace(oldText, () => newText)));
}

export const acceptStandIns = (host) => host.run(accept, STAND_IN_CONTENT);

/** From now on `STAND_IN_CONTENT` stands for this file's text, with one replacement. */
export const standIn = (host, path, oldText = '', newText = '') => host.run(load, path, oldText, newText);
