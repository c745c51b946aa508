// Two sessions in two dsh processes settle who changes a file, with a claim and mail.
import { succeeded } from '../dsh/rig/assertions.ts';

const FILE = 'parser.js';
const SOURCE = "export const name = 'parse';\n\nexport const limit = 10;\n";

export async function coordinate(world) {
  const project = world.project({ [FILE]: SOURCE });
  const hosts = await Promise.all([world.host({ cwd: project.root }), world.host({ cwd: project.root })]);
  const a = await hosts[0].session();
  await a.call('session_announce', { summary: 'Renaming the parser' });
  succeeded(await a.call('claim_files', { paths: [FILE], purpose: 'a rename in several steps' }));
  const b = await hosts[1].session();

  const named = (text) => text.replaceAll(a.id, 'A').replaceAll(b.id, 'B').replaceAll(`${project.root}/`, '');
  const show = (what, text) => {
    const lines = named(text)
      .replace(/ \("(A scripted session|Carry on\.)"\)/g, '')
      .trim()
      .split('\n');
    console.log(`${what}\n${lines.map((line) => `    ${line}`).join('\n')}\n`);
  };
  const ours = ({ request }) => request.newText.slice(request.newText.indexOf('[Shoal'));

  show('A has claimed a file. B starts, and its first request says:', ours(b));
  await Promise.all([a.read(FILE), b.read(FILE)]);
  show('B tries to edit that file:', (await b.edit(FILE, 'limit = 10', 'limit = 99')).text);
  const question = { to: a.id, text: `I need one line of ${FILE}. Tell me when you are done.` };
  show('B mails A, and waits:', succeeded(await b.call('session_send', question)).text);
  const waiting = b.call('session_wait');

  succeeded(await a.edit(FILE, "'parse'", "'parseAll'"));
  show("The mail is in A's next request:", ours(a));
  succeeded(await a.call('release_files'));
  succeeded(await a.call('session_send', { to: b.id, text: 'Done, and released.' }));
  await waiting;
  show("A finishes, releases the file and answers. B's wait ends:", ours(b));
  succeeded(await b.edit(FILE, 'limit = 10', 'limit = 99'));
  show('B edits without rereading, and the file holds both changes:', project.read(FILE));
  show(
    '`shoal log` has the story:',
    (await world.shoal(['log'], { cwd: project.root })).stdout.replace(/^ +/gm, ''),
  );
  if (project.read(FILE) !== SOURCE.replace('parse', 'parseAll').replace('10', '99')) {
    throw new Error('the file is not what the two edits should have made of it');
  }
}
