// Every Node process of a step loads this first. It finds out whether the process is a test runner.
'use strict';
const fs = require('fs');
const path = require('path');

function entryPoint() {
  try {
    return fs.realpathSync(process.argv[1]).replace(/\\/g, '/');
  } catch {
    return (process.argv[1] || '').replace(/\\/g, '/'); // Yarn keeps packages in archives
  }
}

// A script such as `jest && eslint .` would lint everything for each chosen test.
function onlyLints(entry) {
  const words = process.argv.slice(2).join(' ');
  const [, tool] = entry.match(/.*\/node_modules\/([^/]+)/) ?? [];
  if (tool === 'prettier') return /(^| )(--check|-c|--list-different|-l)( |$)/.test(words); // else it writes
  if (!entry.endsWith('/node_modules/typescript/bin/tsc')) return /^(eslint|standard|tsd|xo)$/.test(tool);
  const [given, project = 'tsconfig.json'] = words.match(/^(?:(?:-p|--project) (\S+\.json))?$/) ?? [];
  return /--noEmit(?!.*false)/.test(words) || (given !== undefined && emitsNothing(project));
}

function emitsNothing(file) {
  const text = fs.readFileSync(file, 'utf8');
  const own = text.match(/^\s*"noEmit": *(\w+)/m)?.[1];
  const parent = text.match(/^\s*"extends": *"(\.[^"]*\.json)"/m)?.[1];
  return own ? own === 'true' : Boolean(parent) && emitsNothing(path.resolve(file, '..', parent));
}

function main() {
  if (!require('worker_threads').isMainThread) return;
  if (process.env.LAUNCHRAIL_IN_TESTS) return process.env.NODE_TEST_CONTEXT && require('./node-test.cjs').inFile();
  const record = require('./record.cjs');
  if (record.relative(process.cwd()) === null) return;
  const entry = entryPoint();
  if (record.narrowed && onlyLints(entry)) process.exit(0);
  if (process.execArgv.includes('--test')) require('./node-test.cjs').runAgain();
  else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(entry)) require('./jest.cjs').attach();
  else if (/\/vitest\/vitest\.mjs$/.test(entry)) require('./vitest.cjs').attach(entry);
  else if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(entry)) require('./mocha.cjs').attach(entry);
  else if (entry.endsWith('/tape/bin/tape')) require('./tape.cjs').attach(entry);
  else if (!entry.includes('/node_modules/') && fs.statSync(entry).isFile() && !process.send) {
    const usesNodeTest = /(from|require\()\s*['"]node:test['"]/.test(fs.readFileSync(entry, 'utf8'));
    if (usesNodeTest) require('./node-test.cjs').runAgain();
  }
}

try {
  main();
} catch {
  // The command then runs as it would without us, and only its exit code counts.
}
