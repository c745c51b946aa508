import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A scratch checkout. Its methods act as the person does, outside dsh and Shoal. */
export class Project {
  #environment;

  constructor(root, environment) {
    this.root = root;
    this.#environment = environment;
    mkdirSync(root, { recursive: true });
  }

  path(name) {
    return join(this.root, name);
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  write(name, content) {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  remove(name) {
    rmSync(this.path(name));
  }

  replace(name, oldText, newText) {
    const text = this.read(name);
    if (!text.includes(oldText)) throw new Error(`${name} does not hold ${oldText}`);
    this.write(
      name,
      text.replace(oldText, () => newText),
    );
  }

  git(...words) {
    const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid'];
    const options = { cwd: this.root, env: this.#environment, encoding: 'utf8', stdio: 'pipe' };
    return execFileSync('git', [...identity, ...words], options);
  }
}
