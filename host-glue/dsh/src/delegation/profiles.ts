// Where the web and sdk profiles differ: what they offer, and how sessions are opened.
import { normalize } from 'node:path';

import type {
  Catalog,
  Model,
  NewSession,
  Selection,
} from '../../generated/interfaces/shoal-client-hosting.js';
import { type Handle, type Need, Refusal, type TaskAgent, lacking } from './host.ts';

export interface Profile {
  offers(): Promise<Omit<Catalog, 'models'>>;
  create(id: string, session: NewSession, selection?: Selection): Promise<TaskAgent>;
  resume(id: string, selection?: Selection): Promise<TaskAgent>;
  presetOf(agent: TaskAgent): string;
  selectionOf(agent: TaskAgent): Selection;
  select(agent: TaskAgent, selection: Selection): void;
  letGo(id: string): Promise<void>;
}

/** dsh's log takes no `undefined`. */
function compact({ provider, model, reasoningEffort }: Selection): Selection {
  return { provider, model, ...(reasoningEffort && { reasoningEffort }) };
}

export async function listModels(need: Need): Promise<Model[]> {
  const llm = need('llm');
  const preferred = need('agentDefaultModel').currentSelection();
  const describe = async (provider: string, model: string, label = model): Promise<Model> => {
    const { reasoning } = await llm.resolveModelInfo(provider, model);
    return {
      provider,
      model,
      label,
      efforts: reasoning?.efforts.map(({ id }) => id) ?? [],
      defaultEffort: reasoning?.defaultEffort,
      isDefault: provider === preferred.provider && model === preferred.model,
    };
  };
  const ofProvider = async ({ id: provider }: { id: string }): Promise<Model[]> =>
    Promise.all((await llm.listModels(provider)).map(({ id, name }) => describe(provider, id, name)));
  // As in dsh's own picker, a provider that fails offers nothing.
  const groups = await Promise.allSettled(llm.listProviders().map(ofProvider));
  return groups.flatMap((group) => (group.status === 'fulfilled' ? group.value : []));
}

export function web(need: Need): Profile {
  const controller = need('sessionController');
  const resume = async (id: string): Promise<TaskAgent> => {
    const found = await controller.resolveAgent(id);
    if ('error' in found) throw found.error;
    return found.agent;
  };
  return {
    async offers() {
      const presets = need('agentPresets');
      return {
        workspaces: need('workspaceRegistry').list(),
        presets: (await presets.list()).map(({ id, name = id, broken }) => ({
          id,
          label: name,
          isDefault: id === presets.defaultId,
          broken: broken !== undefined,
        })),
      };
    },
    async create(sessionId, { directory, preset }) {
      const { id: workspaceId } = await need('workspaceRegistry').create(normalize(directory));
      const created = await controller.create({ workspaceId, agentPreset: preset, sessionId });
      if (created.sessionId !== sessionId) throw lacking('a way to name a new session');
      return resume(sessionId);
    },
    resume,
    presetOf: (agent) => controller.agents.presetForSession(agent.session) ?? need('agentPresets').defaultId,
    selectionOf: (agent) => controller.agents.selectionFor(agent).current,
    select(agent, selection) {
      if (!controller.agents.selectForNextRequest) throw lacking("a way to choose one session's model");
      controller.agents.selectForNextRequest(agent, compact(selection));
    },
    // The controller decides how long its sessions live.
    letGo: () => Promise.resolve(),
  };
}

/** The sdk profile has one set of tools. It goes by the name of the web preset that is most like it. */
const ONLY_PRESET = { id: 'standard', label: "This profile's own tools", isDefault: true, broken: false };

export function sdk(need: Need): Profile {
  const handles = new Map<string, Handle>();
  const keep = (handle: Handle): TaskAgent => {
    handles.set(handle.agent.id, handle);
    return handle.agent;
  };
  const options = (selection?: Selection): Selection =>
    compact(selection ?? need('agentDefaultModel').currentSelection());
  return {
    offers: () => Promise.resolve({ workspaces: [], presets: [ONLY_PRESET] }),
    create: (sessionId, { directory: cwd }, selection) =>
      need('agents')
        .create({ sessionId, meta: { cwd: normalize(cwd) }, agentOptions: options(selection) })
        .then(keep),
    resume: async (id, selection) =>
      need('agents').get(id) ??
      keep(await need('agents').resume({ resumeSessionId: id, agentOptions: options(selection) })),
    presetOf: () => ONLY_PRESET.id,
    selectionOf: (agent) => agent.session.requestHeader()?.config ?? (agent.options as Selection),
    select({ options: fixed }, { provider, model, reasoningEffort = fixed.reasoningEffort }) {
      if (provider !== fixed.provider || model !== fixed.model || reasoningEffort !== fixed.reasoningEffort) {
        throw new Refusal('MODEL_CHANGE_UNAVAILABLE', 'this dsh cannot change the model of an open session');
      }
    },
    async letGo(id) {
      const handle = handles.get(id);
      handles.delete(id);
      await handle?.dispose();
    },
  };
}
