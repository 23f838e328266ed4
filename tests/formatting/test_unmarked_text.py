"""Under a pseudo-locale, nothing but the home file's own words remains in alerts and pages."""

import random

from prompting.formatting import translate
from tests.engine.whole_home import HOME_TEXT, INCIDENT_KINDS, WholeHome
from tests.formatting.pseudo_locale import find_words, pseudo_locale  # noqa: F401


def test_alerts_of_all_rules_are_marked(pseudo_locale):  # noqa: F811
    texts = set()
    for seed, kind in enumerate(INCIDENT_KINDS):
        home = WholeHome(random.Random(seed), kind, has_pet=seed % 2 == 1).run()
        texts.update(translate(alert.text, "de") for alert in home.alerts)
        texts.update(translate(prompt.reason, "de") for prompt in home.prompts)
    user_words = find_words(f"{HOME_TEXT} The bins go out today.") - {"the", "after", "not", "no"}
    assert len(texts) > 30
    assert [text for text in texts if find_words(text.replace("The bins", "")) - user_words] == []
