// Tells the component what each read showed, and what the model still has in its context.
import type { Session } from './host.ts';
import { spelled } from './platform.ts';
import type { Plugin } from './plugin.ts';

interface ReadValue {
  path: string;
  offset: number;
  lines: { text: string }[];
}

/** The calls whose results are in the context as they were first logged: neither pruned nor compacted. */
function intactCalls(session: Session): BigUint64Array {
  const results = session.surface.nodes
    .map((seq) => session.eventAt(seq))
    .filter((event) => event?.type === 'tool/result' && event.surfaceOp === 'append');
  return BigUint64Array.from(
    results.flatMap((event) => event?.sourceEventSeqs ?? []),
    BigInt,
  );
}

export function reportReads({ ctx, component, calls }: Plugin): void {
  ctx.on(
    'tools/result',
    (exec, result) => {
      const call = calls.of(exec)?.call;
      if (!call || exec.name !== 'read' || result.isError) return;
      const { path, offset, lines } = result.value as ReadValue;
      component.tell((api) =>
        api.files.shown(
          call,
          spelled(path),
          offset,
          lines.map((line) => line.text),
        ),
      );
    },
    { prepend: true },
  );

  ctx.on('fs/observed', ({ targetKey }, seen, exec) => {
    const call = exec && calls.of(exec)?.call;
    if (!call) return;
    if (seen.kind === 'absent') component.tell((api) => api.files.shownAbsent(call, spelled(targetKey)));
    else if (exec.name !== 'read') component.tell((api) => api.files.shown(call, spelled(targetKey), 1, []));
  });

  const generations = new WeakMap<Session, number>();
  ctx.on('session/event', (session, event) => {
    if (event.type !== 'assistant/message') return;
    const { replaceGeneration } = session.surface;
    const intact = generations.get(session) === replaceGeneration ? undefined : intactCalls(session);
    generations.set(session, replaceGeneration);
    component.tell((api) => api.files.modelAnswered(session.id, intact));
  });
}
