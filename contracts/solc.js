#!/usr/bin/env node
// The two solc commands that forge and py-solc-x use, over solc-js. Both send every source inline,
// so path flags are ignored. Stock `solcjs` rejects those flags and prints a line before its JSON.
const { text } = require("node:stream/consumers");
const solc = require("solc");

if (process.argv.includes("--standard-json")) {
  text(process.stdin).then((input) => process.stdout.write(solc.compile(input)));
} else if (process.argv.includes("--version")) {
  console.log(`solc, the solidity compiler commandline interface\nVersion: ${solc.version()}`);
} else {
  console.log("Usage: solc --version | solc --standard-json < input.json");
}
