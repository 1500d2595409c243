// Bundles the app into the Python package, with the licences of all that it includes.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const target = "../src/acinus/review/static";
await build({ entryPoints: ["src/app.ts", "src/app.css"], bundle: true, minify: true, outdir: target });
copyFileSync("src/index.html", `${target}/index.html`);

const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
const notices = Object.entries(packages)
  .filter(([folder, facts]) => folder && !facts.dev)
  .map(([folder, facts]) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    const text = file ? readFileSync(`${folder}/${file}`, "utf8") : `Licence: ${facts.license}`;
    return `== ${folder.split("node_modules/").at(-1)} ${facts.version} ==\n\n${text.trim()}\n`;
  });
writeFileSync(`${target}/LICENSES.txt`, notices.join("\n"));
