import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROFILES } from './profiles.ts';

const PACKAGE = 'dsh-shoal';

/** A scratch `DSH_HOME`. With a `bundle`, each profile gets it as `dsh plugin add` would leave it. */
export class DshHome {
  #world;
  #bundle;

  constructor(world, name, bundle) {
    this.#world = world;
    this.path = world.path(name);
    this.#bundle = bundle;
  }

  /** Where the bundle is installed for a profile, after `prepare`. */
  installed(profile, ...parts) {
    return join(this.path, 'profiles', profile, 'node_modules', PACKAGE, ...parts);
  }

  prepare(profile) {
    if (existsSync(this.#manifest(profile))) return;
    mkdirSync(join(this.path, 'profiles', profile), { recursive: true });
    if (this.#bundle) cpSync(this.#bundle, this.installed(profile), { recursive: true });
    this.#list(profile, this.#bundle ? [PACKAGE] : []);
    this.#world.handOver(this.path);
  }

  uninstall(profile) {
    rmSync(this.installed(profile), { recursive: true });
    this.#list(profile, []);
  }

  #list(profile, added) {
    const bundles = ['@deepseek-ai/dsh-base', PROFILES[profile].bundle, ...added];
    const manifest = { name: `dsh-profile-${profile}`, private: true, dsh: { profile: { bundles } } };
    writeFileSync(this.#manifest(profile), JSON.stringify(manifest));
  }

  #manifest(profile) {
    return join(this.path, 'profiles', profile, 'package.json');
  }
}
