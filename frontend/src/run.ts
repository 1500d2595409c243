/** Setting up and running a study. */

import { get, post, runJob, type State } from "./api";
import { button, fill, h, heading, hint, row } from "./page";

interface Sample {
  image: string;
  animal: string;
  group: string;
  mpp: string;
}
interface Scan {
  output: string;
  images: { image: string; found: number | null; error: string }[];
}

export async function runScreen(main: HTMLElement, state: State, onFinished: () => unknown) {
  const folder = h("input", { className: "grow", ariaLabel: "Folder of images" });
  const [subfolders, details] = [h("div", { className: "row folders" }), h("div")];

  async function browse(path: string) {
    const here = await get<{ path: string; parent: string; folders: [string, string][] }>("folders", { path });
    folder.value = here.path;
    const links = [["↑ Up", here.parent] as const, ...here.folders];
    fill(subfolders, ...links.map(([name, target]) => button(name, () => browse(target))));
  }

  async function choose() {
    const path = folder.value;
    fill(details, hint("Looking for images…"));
    const scan = await get<Scan>("scan", { folder: path }).finally(() => fill(details));
    await browse(path);
    fill(details, ...studyForm(path, scan, state, onFinished));
  }

  const intro = [h("h1", {}, "New study"), heading("1. Choose the folder of images")];
  const picker = row(folder, button("Use this folder", choose, "", { className: "primary" }));
  await browse("");
  fill(main, h("div", { className: "page" }, ...intro, picker, subfolders, details));
}

function studyForm(folder: string, scan: Scan, state: State, onFinished: () => unknown): Node[] {
  let samples: Sample[] = scan.images.map(({ image }) => ({ image, animal: "", group: "", mpp: "" }));
  const [body, facts] = [h("tbody"), new Map(scan.images.map((own) => [own.image, own]))];

  function cell(sample: Sample, column: "animal" | "group" | "mpp") {
    const input = h("input", { value: sample[column], ariaLabel: `${column} of ${sample.image}` });
    input.oninput = () => Object.assign(sample, { [column]: input.value });
    return h("td", {}, input);
  }

  function showRows() {
    const rows = samples.map((sample) => {
      const own = facts.get(sample.image);
      const found = h("td", {}, own?.error || (own?.found?.toPrecision(4) ?? "not stated"));
      return h(
        "tr",
        {},
        h("td", {}, sample.image),
        cell(sample, "animal"),
        cell(sample, "group"),
        found,
        cell(sample, "mpp"),
      );
    });
    body.replaceChildren(...rows);
  }

  const sheet = h("input", { type: "file", hidden: true, accept: ".csv,.tsv,.txt,.xlsx,.xls,.ods" });
  sheet.onchange = async () => {
    const file = sheet.files?.[0];
    if (!file) return;
    sheet.value = "";
    samples = await post<Sample[]>(`sheet?${new URLSearchParams({ folder, name: file.name })}`, file);
    showRows();
  };
  const scale = h("input", {
    size: 18,
    placeholder: "µm a pixel, like 0.5",
    ariaLabel: "Pixel size where none is stated",
  });
  scale.oninput = () => {
    for (const sample of samples) if (!facts.get(sample.image)?.found) sample.mpp = scale.value;
    showRows();
  };
  const choices = Object.entries(state.analyses).map(([value, text]) => h("option", { value }, `${value}: ${text}`));
  const analysis = h("select", { className: "grow", ariaLabel: "Analysis" }, ...choices);
  const model = h("input", {
    className: "grow",
    ariaLabel: "Model file",
    placeholder: "Path of a model file, if you have one",
    hidden: true,
  });
  analysis.onchange = () => Object.assign(model, { hidden: analysis.value === "mli", value: "" });
  const output = h("input", { className: "grow", value: scan.output, ariaLabel: "Results folder" });

  async function run() {
    const study = { folder, output: output.value, analysis: analysis.value, model: model.value, rows: samples };
    if (await runJob("Measuring", "run", study)) await onFinished();
  }

  showRows();
  const titles = ["Image", "Animal", "Group", "µm a pixel, in the file", "µm a pixel, to use instead"];
  const needsScale = scan.images.some((own) => !own.found && !own.error);
  return [
    heading("2. Name the animals and groups"),
    hint("Groups are compared by animal. Leave both empty to get a result for each image only."),
    row(
      button("Load a sheet…", () => sheet.click()),
      sheet,
      needsScale && "Where the file states no pixel size:",
      needsScale && scale,
    ),
    h("table", {}, h("thead", {}, h("tr", {}, ...titles.map((title) => h("th", {}, title)))), body),
    heading("3. Pick an analysis"),
    row(analysis),
    row(model),
    row("Results go to", output, button("Run", run, "", { className: "primary" })),
  ];
}
