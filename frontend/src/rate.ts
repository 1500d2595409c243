/** Counting fields and grading slides by hand, blinded. */

import { get, type ImageEntry, offerLink, post, type Study } from "./api";
import { button, fill, h, heading, hint, row } from "./page";
import { Viewer } from "./viewer";

type Task = "counts" | "grades";
type Answer = { reason?: string; count?: number | null; marks?: number[]; grade?: number | null };
interface Progress {
  revision: number;
  total: number;
  answers: Record<number, Answer>;
  numbers: number[];
  lineShare: number;
}

const [WIDTH, HEIGHT] = [1000, 600];
const NEAR_A_MARK = 5;
const REASONS = { p: "pleura", a: "airway", v: "vessel", o: "other" };
const DIGITS = [..."0123456789"];

function shape(tag: string, attributes: Record<string, string | number>) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element as SVGGraphicsElement;
}

export class RateScreen {
  private readonly stage = h("div", { className: "stage" });
  private readonly side = h("div", { className: "side" });
  readonly viewer?: Viewer;
  private progress!: Progress;
  private item = 0;
  private marks: number[] = [];
  private isBusy = false; // While saving or loading, so that nobody rates a picture that they haven't seen.

  constructor(
    main: HTMLElement,
    private readonly study: Study,
    private readonly task: Task,
    private readonly who: string,
  ) {
    fill(main, h("div", { className: "panes" }, this.stage, this.side));
    if (task === "grades") this.viewer = new Viewer(this.stage);
  }

  /** Goes on at the first item that this rater hasn't answered. */
  async resume() {
    this.progress = await get<Progress>(`ratings/${this.task}`, { who: this.who });
    let item = 0;
    while (this.progress.answers[item]) item++;
    await this.go(item);
  }

  private async go(item: number) {
    [this.item, this.marks, this.isBusy] = [item, [...(this.progress.answers[item]?.marks ?? [])], true];
    this.show();
    if (item >= this.progress.total) {
      if (this.viewer) this.viewer.osd.close();
      else fill(this.stage);
    } else if (this.viewer) {
      await this.viewer.open(this.study.images.find((own) => own.number === this.progress.numbers[item]) as ImageEntry);
    } else await this.showField();
    this.isBusy = false;
    this.show();
  }

  private async answer(answer: Answer) {
    this.isBusy = true;
    this.show();
    try {
      await post(`ratings/${this.task}`, {
        who: this.who,
        revision: this.progress.revision,
        item: this.item,
        ...answer,
      });
    } finally {
      await this.resume();
    }
  }

  private showField(): Promise<unknown> {
    const [reach, y] = [(this.progress.lineShare * WIDTH) / 2, HEIGHT / 2];
    const picture = shape("image", { href: `api/ratings/counts/${this.item}`, width: WIDTH, height: HEIGHT });
    const line = shape("path", {
      d: `M${WIDTH / 2 - reach} ${y - 6}v12m0 -6h${2 * reach}m0 -6v12`,
      stroke: "black",
      fill: "none",
    });
    const [field, marks] = [
      shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "field" }),
      shape("path", { stroke: "#0072b2", "stroke-width": 3 }),
    ];
    const drawMarks = () => marks.setAttribute("d", this.marks.map((x) => `M${x} ${y - 14}v28`).join(""));
    field.onclick = (event) => {
      const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(field.getScreenCTM()?.inverse());
      const others = this.marks.filter((mark) => Math.abs(mark - x) > NEAR_A_MARK);
      this.marks = others.length < this.marks.length || Math.abs(x - WIDTH / 2) > reach ? others : [...others, x];
      drawMarks();
      this.show();
    };
    drawMarks();
    field.append(picture, line, marks);
    fill(this.stage, field);
    return new Promise((resolve, reject) => {
      picture.onload = resolve;
      picture.onerror = () => reject(new Error("This field's image cannot be read."));
    });
  }

  private async compare() {
    await post(`ratings/${this.task}/agreement`);
    offerLink("The agreement report is ready", `agreement/${this.task}`);
  }

  private show() {
    const { total, answers } = this.progress;
    const [noun, done, earlier] = [this.viewer ? "Slide" : "Field", Object.keys(answers).length, answers[this.item]];
    fill(
      this.side,
      heading(this.item < total ? `${noun} ${this.item + 1} of ${total}` : "All done"),
      h("progress", { max: total, value: done }),
      hint(`${this.who} has rated ${done}. Each answer is saved at once, so stop whenever you like.`),
      earlier &&
        h("p", { className: "warning" }, `Your earlier answer: ${earlier.reason || (earlier.count ?? earlier.grade)}`),
      ...(this.item < total ? this.controls() : []),
      heading("Then"),
      row(
        button("Back", () => this.go(this.item - 1), "ArrowLeft", { disabled: this.isBusy || this.item === 0 }),
        button("Agreement report", () => this.compare(), "", { disabled: this.isBusy }),
      ),
    );
  }

  private controls(): Node[] {
    const choice = (label: string, key: string, answer: Answer, className = "") =>
      button(label, () => this.answer(answer), key, { disabled: this.isBusy, className });
    if (this.viewer)
      return [heading("Grade"), row(...DIGITS.map((digit) => choice(digit, digit, { grade: Number(digit) })))];
    return [
      heading("Septa that the line crosses completely"),
      hint("Click each one, and again to take it back. Or press their number."),
      row(
        h("span", { className: "count" }, String(this.marks.length)),
        choice("Accept", "Enter", { count: this.marks.length, marks: this.marks }, "primary"),
      ),
      row(...DIGITS.map((digit) => choice(digit, digit, { count: Number(digit) }))),
      heading("Or reject: the line touches"),
      row(...Object.entries(REASONS).map(([key, reason]) => choice(reason, key, { reason }))),
    ];
  }
}
