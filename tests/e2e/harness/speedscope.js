// usage: node speedscope.js RELEASE_FOLDER FILE
// Reads FILE with speedscope's own importer, and prints each stack with its weight as JSON.
const fs = require("fs");
const path = require("path");

const [folder, file] = process.argv.slice(2);
const bundle = (name) => fs.readFileSync(
  path.join(folder, fs.readdirSync(folder).find((found) => found.startsWith(`${name}.`))), "utf8");

// The package has only the page's bundles. Their modules are loaded without starting the page.
globalThis.window = globalThis;
globalThis.parcelRequire = undefined;
(0, eval)(bundle("speedscope").replace(/\},\{\},\[[^\]]*\], null\)/, "},{},[], null)"));
(0, eval)(bundle("import"));
const importer = parcelRequire(bundle("import").match(
  /"(\w+)":\[function[^\n]*\n[^\n]*exports\.importProfileGroupFromText=/)[1]);

importer.importProfileGroupFromText(file, fs.readFileSync(file, "utf8")).then((group) => {
  const stacks = [];
  const visit = (node, callers) => {
    const names = [...callers, node.frame.name];
    stacks.push([names, node.getSelfWeight()]);
    node.children.forEach((child) => visit(child, names));
  };
  for (const profile of group.profiles)
    profile.getGroupedCalltreeRoot().children.forEach((root) => visit(root, []));
  console.log(JSON.stringify(stacks));
});
