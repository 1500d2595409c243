/** Building the page. Text is only ever added as text nodes, so nothing that a user wrote becomes markup. */

type Child = Node | string | false | null | undefined;
const present = (children: Child[]) => children.filter((child): child is Node | string => !!child);

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...present(children));
  return element;
}

export const fill = (element: Element, ...children: Child[]) => element.replaceChildren(...present(children));
export const row = (...children: Child[]) => h("div", { className: "row" }, ...children);
export const hint = (text: string) => h("p", { className: "soft" }, text);
export const heading = (text: string) => h("h2", {}, text);

/** `key` is its shortcut, which works while the button is on the page and enabled. */
export function button(label: string, action: () => unknown, key = "", properties: Partial<HTMLButtonElement> = {}) {
  const shown = { ArrowLeft: "←", ArrowRight: "→" }[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  const element = h(
    "button",
    { type: "button", onclick: action, ...properties },
    label,
    key && key !== label && h("kbd", { ariaHidden: "true" }, shown),
  );
  element.dataset.key = key.toLowerCase();
  return element;
}

document.addEventListener(
  "keydown",
  (event) => {
    const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "range";
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const target = [...document.querySelectorAll("button")].find((own) => own.dataset.key === event.key.toLowerCase());
    if (!target) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) target.click();
  },
  true,
);

let noticeTimer = 0;
export function notify(text: string, isError = false) {
  const notice = Object.assign(document.querySelector("#notice") as HTMLElement, { textContent: text, hidden: false });
  notice.className = isError ? "error" : "";
  clearTimeout(noticeTimer);
  noticeTimer = window.setTimeout(() => Object.assign(notice, { hidden: true }), isError ? 12_000 : 1500);
}

export function showDialog(...children: Child[]) {
  const dialog = h("dialog", { onclose: () => dialog.remove() }, ...children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to the answer, or to "" if the user backs out. */
export function ask(title: string, explanation: string, confirm: string, initial = ""): Promise<string> {
  return new Promise((resolve) => {
    const input = h("input", { value: initial, ariaLabel: title, maxLength: 80 });
    const accept = () => {
      if (!input.value.trim()) return;
      resolve(input.value.trim());
      dialog.close();
    };
    input.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      accept();
    };
    const buttons = row(
      button(confirm, accept, "", { className: "primary" }),
      button("Cancel", () => dialog.close()),
    );
    const dialog = showDialog(heading(title), hint(explanation), input, buttons);
    dialog.addEventListener("close", () => resolve(""));
  });
}

export async function askName(explanation: string, confirm: string, always = false): Promise<string> {
  const known = sessionStorage.getItem("who") ?? "";
  const name = known && !always ? known : await ask("Your name", explanation, confirm, known);
  if (name) sessionStorage.setItem("who", name);
  return name;
}
