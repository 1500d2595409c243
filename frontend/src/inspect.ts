/** Looking at each image's result, and correcting it. */

import { get, type ImageEntry, post, type Study } from "./api";
import { type Edit, RegionTools } from "./correct";
import { ask, askName, button, fill, h, heading, hint, notify, row } from "./page";
import { Viewer } from "./viewer";

interface Measures {
  revision: number;
  canUndo: boolean;
  exclusion: string;
  values: [name: string, heading: string, value: string][];
  overlays: { title: string; legend: [string, number[]][] }[];
  messages: string[];
}

const titleOf = (image: ImageEntry) => image.image ?? `Image ${image.number}`;

function legendKey([name, colour]: [string, number[]]) {
  const swatch = h("i");
  swatch.style.background = `rgb(${colour.join()})`;
  return h("span", { className: "key" }, swatch, name);
}

export class InspectScreen {
  private readonly list = h("div", { className: "list" });
  private readonly side = h("div", { className: "side" });
  private readonly opacity = h("input", {
    type: "range",
    min: "0",
    max: "1",
    step: "0.05",
    value: "0.4",
    ariaLabel: "Opacity",
  });
  readonly viewer: Viewer;
  private readonly tools: RegionTools;
  private place = 0;
  private measures?: Measures;
  private isStale = false;
  private overlay = 0;
  private overlayOn = true;

  constructor(
    main: HTMLElement,
    private readonly study: Study,
  ) {
    const stage = h("div", { className: "stage" });
    fill(main, h("div", { className: "panes" }, this.list, stage, this.side));
    this.viewer = new Viewer(stage);
    this.tools = new RegionTools(this.viewer, study.classes, (edit) => this.save(edit));
    this.opacity.oninput = () => this.viewer.setOpacity(this.opacity.valueAsNumber);
    this.viewer.setOpacity(this.opacity.valueAsNumber);
  }

  private get image() {
    return this.study.images[this.place] as ImageEntry;
  }

  async open(place: number) {
    [this.place, this.measures] = [place, undefined];
    this.tools.reset(this.image.number);
    this.show();
    await this.viewer.open(this.image);
    await this.refresh();
  }

  private async refresh() {
    const { image } = this;
    const measures = await get<Measures>(`images/${image.number}`);
    Object.assign(image, { corrected: measures.canUndo, excluded: !!measures.exclusion });
    if (image !== this.image || !this.side.isConnected) return;
    [this.measures, this.isStale] = [measures, false];
    this.setOverlay(this.overlay, this.overlayOn);
  }

  private setOverlay(index: number, on: boolean) {
    [this.overlay, this.overlayOn] = [index, on];
    this.viewer.showOverlay(on && this.measures?.overlays[index] ? index : null, this.measures?.revision ?? 0);
    this.show();
  }

  private async save(edit: Edit) {
    const { image, measures } = this;
    const who = await askName("It is recorded with each correction.", "Save");
    if (!who || !measures) return;
    this.isStale = true;
    this.show();
    try {
      await post(`images/${image.number}/edits`, { who, revision: measures.revision, ...edit });
      notify("Saved");
    } finally {
      await this.refresh();
    }
  }

  private async exclude() {
    const reason = await ask("Why leave this image out?", "The report will state the reason.", "Exclude");
    if (reason) await this.save({ action: "exclude", reason });
  }

  private show() {
    const entries = this.study.images.map((image, place) => {
      const entry = button(titleOf(image), () => this.open(place), "", { ariaPressed: String(place === this.place) });
      const marks = [image.flagged && "⚑ flagged", image.excluded ? "excluded" : image.corrected && "corrected"];
      entry.append(h("small", {}, [image.animal, image.group, ...marks].filter(Boolean).join(" · ")));
      return entry;
    });
    this.list.replaceChildren(...entries);
    entries[this.place]?.scrollIntoView({ block: "nearest" });
    const steps = row(
      button("Previous", () => this.open(this.place - 1), "ArrowLeft", { disabled: this.place === 0 }),
      button("Next", () => this.open(this.place + 1), "ArrowRight", { disabled: this.place === entries.length - 1 }),
    );
    fill(
      this.side,
      heading(titleOf(this.image)),
      steps,
      ...(this.measures ? this.panels(this.measures) : [hint("Measuring…")]),
    );
  }

  private panels({ values, overlays, messages, exclusion, canUndo }: Measures): (Node | false)[] {
    const warnings = exclusion ? [`Excluded: ${exclusion}`, ...messages] : messages;
    const rows = values.map(([id, title, value]) => h("tr", {}, h("td", {}, title), h("td", { id }, value)));
    const choices = overlays.map(({ title }, index) =>
      button(title, () => this.setOverlay(index, true), String(index + 1), {
        ariaPressed: String(this.overlayOn && index === this.overlay),
      }),
    );
    const off = button("Off", () => this.setOverlay(this.overlay, !this.overlayOn), "o", {
      ariaPressed: String(!this.overlayOn),
    });
    const disabled = this.isStale;
    return [
      ...warnings.map((text) => h("p", { className: "warning" }, text)),
      h("table", { className: disabled ? "values stale" : "values" }, ...rows),
      overlays.length > 0 &&
        h(
          "div",
          {},
          heading("Overlay"),
          row(...choices, off),
          row("Opacity", this.opacity),
          row(...(overlays[this.overlay]?.legend.map(legendKey) ?? [])),
        ),
      heading("Correct"),
      this.study.classes.length > 0 && !!this.image.size && this.tools.element,
      row(
        button("Undo", () => this.save({ action: "undo" }), "z", { disabled: disabled || !canUndo }),
        exclusion
          ? button("Include image", () => this.save({ action: "include" }), "", { disabled })
          : button("Exclude image…", () => this.exclude(), "", { disabled }),
      ),
    ];
  }
}
