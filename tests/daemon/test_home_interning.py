from prompting.daemon.home_interning import intern_home
from prompting.home import parse_home
from tests.daemon.support import make_home_yaml


def test_equal_sections_are_shared_and_no_value_changes():
    text = make_home_yaml()
    texts = [text, text, text.replace("Is the kettle on?", "Boil it."), text]
    homes = [intern_home(parse_home(text)) for text in texts]
    assert homes == [parse_home(text) for text in texts]
    first, second, reworded, _ = homes
    assert first.activities["tea"] is second.activities["tea"]
    assert first.sensors["hob"] is reworded.sensors["hob"]
    assert reworded.activities["tea"].steps[1].wording.hint == "Boil it."
