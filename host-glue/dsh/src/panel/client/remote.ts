// Calls to the panel's side in the host.
import { type Calls, type Reply, type Request, SERVICE, type View, type Watched } from '../protocol.ts';
import type { ClientContext } from './host.ts';

const PACKAGE = 'dsh-shoal';
const METHODS: (keyof Calls)[] = ['describe', 'preview', 'carryOut', 'act', 'send', 'saveClient'];

/** The component checks the arguments, so the gateway lets them pass. */
const codec = {
  mode: 'strict',
  typeSymbol: `${PACKAGE}#Json`,
  create: () => ({ parse: (data: unknown) => data, safeParse: (data: unknown) => ({ success: true, data }) }),
};

const descriptor = (method: string) => ({
  id: `${PACKAGE}#${SERVICE}/${method}`,
  service: SERVICE,
  namespace: SERVICE,
  method,
  invocation: { kind: 'direct' },
  parameters: [{ name: 'request', wire: 'request', source: 'json', codec }],
  result: codec,
});

type Envelope = { ok: true; value: string } | { ok: false; error: { message: string } };

export class Remote {
  readonly #mounted: Promise<unknown>;

  constructor(private readonly ctx: ClientContext) {
    const stream = { ...descriptor('watch'), mode: 'stream', cancellation: { parameter: 'signal' } };
    this.#mounted = ctx.remote.$mount({
      package: PACKAGE,
      descriptors: [stream, ...METHODS.map(descriptor)],
    });
  }

  async call<Name extends keyof Calls>(name: Name, request: Request<Name>): Promise<ReturnType<Calls[Name]>> {
    await this.#mounted;
    const envelope = (await this.ctx.get(`remote.${SERVICE}`)[name](request)) as Envelope;
    if (!envelope.ok) throw new Error(envelope.error.message);
    const reply: Reply<ReturnType<Calls[Name]>> = JSON.parse(envelope.value);
    if ('failure' in reply) throw new Error(reply.failure);
    return reply.value;
  }

  /** Throws when the connection drops. */
  async *watch(watched: Watched, signal: AbortSignal): AsyncIterable<View> {
    await this.#mounted;
    const texts = this.ctx.get(`remote.${SERVICE}`)['watch'](watched, signal) as AsyncIterable<string>;
    for await (const text of texts) yield JSON.parse(text);
  }
}
