// DOM updates that preserve focus and screen-reader state. `html` and `byId` are globals from timeline.js.

const renderedJsonById = new Map();

/** Set an element's text only if it differs, so that a screen reader does not announce it again. */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** Replace an element's children with `buildChildren(data)` if `data` has changed, and restore the focus. */
export function renderIfChanged(id, data, buildChildren) {
  const json = JSON.stringify(data);
  if (renderedJsonById.get(id) === json) return;
  renderedJsonById.set(id, json);
  const focusedId = byId(id).contains(document.activeElement) && document.activeElement.id;
  byId(id).replaceChildren(...buildChildren(data).filter(Boolean));
  if (focusedId) byId(focusedId)?.focus({ preventScroll: true });
}

/** Build a button that ignores clicks while `aria-disabled`, which, unlike `disabled`, retains the focus. */
export function buildButton(label, handler, attributes = {}) {
  return addClickHandler(html("button", { type: "button", ...attributes }, label), handler);
}

/** The second click of a double click is ignored, since another button may have moved under the pointer. */
export function addClickHandler(element, handler) {
  element.addEventListener("click", ({ detail: clickCount }) => {
    if (clickCount < 2 && element.getAttribute("aria-disabled") !== "true") handler();
  });
  return element;
}

/** Return `items`, or one item with `placeholder` if it is empty. */
export const addPlaceholder = (items, placeholder) => (items.length ? items : [html("li", { class: "soft" }, placeholder)]);
