// Jest writes its results as JSON, which leaves the repository's own reporters in place.
'use strict';
const { existsSync, readFileSync, statSync } = require('fs');
const path = require('path');
const record = require('./record.cjs');

const RUNS_NO_TESTS = /^(-h|-v|--(help|version|init|list-?tests|show-?config|clear-?cache))(=true)?$/i;
const OUTCOMES = { passed: 'passed', failed: 'failed' };

function option(pattern) {
  const at = process.argv.findIndex((it) => pattern.test(it.split('=')[0]));
  return at < 0 ? null : process.argv[at].split('=').slice(1).join('=') || process.argv[at + 1] || '';
}

// Jest reads them as it is loaded. Tests that run in its own process must not see them.
function passFlags(flags) {
  const given = [...process.argv];
  const hide = () => (process.mainModule?.loaded ? (process.argv = given) : setImmediate(hide).unref());
  process.argv.splice(2, 0, ...flags);
  setImmediate(hide);
}

function attach() {
  if (process.argv.some((it) => RUNS_NO_TESTS.test(it))) return;
  const own = option(/^--output-?file$/i);
  const json = option(/^--json$/) !== null;
  record.enterTests();
  if (json && !own) return; // something reads the JSON from standard output
  const output = path.resolve(own || path.join(record.FOLDER, `jest-${process.pid}-${Date.now()}.json`));
  const written = () => existsSync(output) && statSync(output).mtimeMs;
  const before = written();
  const flags = [...(json ? [] : ['--json']), ...(own ? [] : [`--outputFile=${output}`])];
  if (record.narrowed && option(/^--filter$/) === null) {
    flags.push(`--filter=${__filename}`);
    if (option(/^--pass-?with-?no-?tests$/i) === null) flags.push('--passWithNoTests');
    if (option(/^--coverage-?threshold$/i) === null) flags.push('--coverageThreshold={}');
  }
  const recording = record.startRecording('Jest');
  // A value after each flag keeps it from taking the next word of the command for one.
  passFlags(flags.map((it) => (it.includes('=') ? it : `${it}=true`)));
  process.on('exit', () => {
    try {
      if (written() === before) return;
      JSON.parse(readFileSync(output, 'utf8')).testResults.forEach((file) => addFile(recording, file));
      recording.finish();
    } catch (error) {
      console.error(`Launchrail could not read Jest's results: ${error}`);
    }
  });
}

function addFile(recording, { name, status, message, assertionResults: tests }) {
  for (const test of tests) {
    const error = record.fromText(test.failureMessages?.[0] ?? '');
    recording.add(OUTCOMES[test.status] ?? 'skipped', name, [...test.ancestorTitles, test.title], error);
  }
  if (status === 'failed' && !tests.some((test) => test.status === 'failed')) {
    const error = record.fromText(message.replace(/^.*Test suite failed to run.*\s*/, ''));
    if (tests.length) recording.add('failed', name, [record.OUTSIDE_TESTS], error);
    else recording.add('unloaded', name, [], error);
  }
}

// For `--filter`. Jest 30 looks for paths in the list, and earlier versions for objects.
module.exports = async (files) => ({ filtered: files.filter(record.wants).flatMap((test) => [test, { test }]) });
module.exports.attach = attach;
