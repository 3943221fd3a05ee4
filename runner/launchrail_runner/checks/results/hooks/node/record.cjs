// What the Node hooks share: the settings, and the file in which a run is recorded.
'use strict';
const { openSync, readFileSync, realpathSync, writeSync } = require('fs');
const path = require('path');
const { stringify } = JSON; // a test may put a stub in its place

const FOLDER = path.resolve(__dirname, '../..');
const TEXT_LIMIT = 4000;
const PRELOAD = /--require "[^"]*launchrail-hooks\/preload\.cjs" ?/;
const settings = JSON.parse(readFileSync(path.join(FOLDER, 'settings.json'), 'utf8'));
const chosen = settings.only.map((name) => name.split(' > ')[0]).filter((it) => /\.[cm]?[jt]sx?$/.test(it));

// Null outside the checkout.
function relative(file) {
  const rest = path.relative(settings.checkout, realpathSync(file)).split(path.sep).join('/');
  return /^\.\.(\/|$)/.test(rest) || path.isAbsolute(rest) ? null : rest;
}

// A file may be compiled from a chosen one, or import the tests that a chosen one defines.
function wants(file) {
  try {
    const own = relative(file);
    if (!chosen.length || own === null || chosen.includes(own)) return true;
    const text = readFileSync(file, 'utf8');
    const { name, ext } = path.parse(file);
    return chosen.map(path.parse).some((it) => (it.name === name && it.ext !== ext) || text.includes(`/${it.name}`));
  } catch {
    return true;
  }
}

// From here on, a test runner that starts was started by a test, and is left exactly as it is.
function enterTests() {
  const { env } = process;
  env.LAUNCHRAIL_IN_TESTS = '1';
  if (env.NODE_OPTIONS) env.NODE_OPTIONS = env.NODE_OPTIONS.replace(PRELOAD, '');
  const shims = path.join(FOLDER, 'bin');
  if (env.PATH) env.PATH = env.PATH.split(path.delimiter).filter((it) => it !== shims).join(path.delimiter);
}

function startRecording(tool) {
  const name = `${process.pid}-${Math.random().toString(36).slice(2)}.jsonl`;
  const file = openSync(path.join(FOLDER, 'records', name), 'wx');
  const write = (record) => writeSync(file, `${stringify(record)}\n`);
  write({ started: tool });
  return {
    add(outcome, source, titles, error) {
      const trace = String(error?.stack ?? '').slice(0, TEXT_LIMIT);
      const message = String(error?.message ?? error ?? '').slice(0, TEXT_LIMIT);
      const test = (source ? ['', ...titles] : titles).join(' > ');
      write({ outcome, file: source ?? '', test, message, trace });
    },
    finish: () => write({ finished: true }),
  };
}

// Tools print an error and its stack as one text.
const fromText = (text) => ({ message: text.split(/\n\s+at /)[0], stack: text });

module.exports = {
  FOLDER, OUTSIDE_TESTS: '(outside its tests)', enterTests, fromText, relative, startRecording, wants,
  narrowed: chosen.length > 0, stopEarly: settings.stop_early,
};
