// Translation, with the same functions and `{name}` placeholders as in Python. It defines globals, so load it first.
// A page without the element #catalog is in English.

const pageCatalog = JSON.parse(document.getElementById("catalog")?.textContent ?? '{"language": "en", "translations": {}}');
/** The locale for `Intl` formatters. */
const pageLocale = pageCatalog.language === "en" ? "en-GB" : pageCatalog.language;
const pluralRules = new Intl.PluralRules(pageLocale);

const getTranslatedForms = (key) => (Object.hasOwn(pageCatalog.translations, key) ? pageCatalog.translations[key] : undefined);

function fillPlaceholders(template, values) {
  return template.replace(/\{(\w+)(:,)?\}/g, (placeholder, name, useGrouping) => {
    const value = Object.hasOwn(values, name) ? values[name] : placeholder;
    return typeof value === "number" ? value.toLocaleString(pageLocale, { useGrouping: Boolean(useGrouping) }) : value;
  });
}

/** Translate the literal `messageId`, and fill its placeholders from `values`. The result is text, never HTML. */
function _(messageId, values = {}) {
  return fillPlaceholders(getTranslatedForms(messageId)?.[0] ?? messageId, values);
}

/** Like `_`, with a `context` that tells translators which meaning is intended. */
function pgettext(context, messageId, values = {}) {
  return fillPlaceholders(getTranslatedForms(`${context}\x04${messageId}`)?.[0] ?? messageId, values);
}

/** Like `_`, in the plural form for `count`, which also fills `{count}`. */
function ngettext(singular, plural, count, values = {}) {
  const forms = getTranslatedForms(singular) ?? [singular, plural];
  return fillPlaceholders(forms[pluralRules.select(count) === "one" ? 0 : 1], { ...values, count });
}
