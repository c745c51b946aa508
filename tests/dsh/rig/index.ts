// The rig for tests in real dsh. The test plays the model:
//
//   const peers = sharedPeers();
//   test('an edit lands', async () => {
//     const { a, project } = await peers({ 'notes.txt': 'one\n' });
//     await a.read('notes.txt');
//     succeeded(await a.edit('notes.txt', 'one', 'two'));
//     assert.equal(project.read('notes.txt'), 'two\n');
//   });
export { eventually, refused, succeeded } from './assertions.ts';
export { contend } from './contention.ts';
export { OTHER_MODEL } from './model.ts';
export {
  armWriter,
  losingSightOfPublish,
  onNextCall,
  onNextPublish,
  pauseFileService,
  processState,
} from './probes.ts';
export { PROGRAMS_ONLY, edit, lastResult, read, write } from './session.ts';
export { shared, sharedPeers, test } from './testing.ts';
export { numberedLines, sourceText } from './text.ts';
export { STAND_IN, World, isRoot } from './world.ts';
