// Restores the edits of each `form[data-draft]` after Back or a reload.
//
// A browser would restore every control by its position, so a stale value would be submitted as an
// edit, even to another entry. These forms have `autocomplete="off"` instead. Only edited controls
// are stored, in the history entry, and each is restored only if its saved value is still the same.

const SAVED_AT_KEY = "prompting-saved-at";

const getValue = (control) => (control.type === "checkbox" ? control.checked : control.value);

function getDefaultValue(control) {
  if (control.type === "checkbox") return control.defaultChecked;
  if (!control.options) return control.defaultValue;
  return ([...control.options].find((option) => option.defaultSelected) ?? control.options[0])?.value;
}

/** Return the editable controls by a key that is independent of the other controls. Secrets are omitted. */
function getControlsByKey() {
  const controls = new Map();
  for (const form of document.querySelectorAll("form[data-draft]")) {
    for (const control of form.querySelectorAll("select, input:not([type=hidden], [type=password], [type=file], [readonly], [data-secret])")) {
      let key = JSON.stringify([form.dataset.draft, control.name, control.type === "checkbox" && control.value]);
      while (controls.has(key)) key += "+"; // the two times of a window share a name
      controls.set(key, control);
    }
  }
  return controls;
}

/** Return whether `control` differs from the value that it was rendered with. */
export const isEdited = (control) => getValue(control) !== getDefaultValue(control);

function storeDraft() {
  const edits = [...getControlsByKey()]
    .filter(([, control]) => isEdited(control))
    .map(([key, control]) => [key, getDefaultValue(control), getValue(control)]);
  history.replaceState({ edits, storedAt: Date.now() }, "");
}

function restoreDraft({ edits, storedAt }) {
  if (!edits || storedAt <= Number(sessionStorage.getItem(SAVED_AT_KEY))) return;
  const controls = getControlsByKey();
  for (const [key, defaultValue, value] of edits) {
    const control = controls.get(key);
    if (!control || getDefaultValue(control) !== defaultValue) continue;
    control[control.type === "checkbox" ? "checked" : "value"] = value;
    control.closest("details")?.setAttribute("open", "");
  }
}

restoreDraft(history.state ?? {});
document.addEventListener("input", storeDraft);
// After a save, an earlier draft is no longer an edit, and could revert a later change.
document.addEventListener("submit", ({ target: form }) => {
  if (!form.hasAttribute("data-preview")) sessionStorage.setItem(SAVED_AT_KEY, Date.now());
});
// A page from the back/forward cache shows the file as it was.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
