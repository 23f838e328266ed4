"""Render the replay report as one self-contained HTML file."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from prompting.evaluation import replay_text, tables
from prompting.evaluation.metrics import Study
from prompting.evaluation.replay import Replay
from prompting.evaluation.report.budgets import build_budget_views
from prompting.evaluation.report.log_data import build_log_data, encode_data
from prompting.summaries import lanes


def render_report(replays: Mapping[str, Replay], study: Study) -> str:
    """Render one traced replay, or two of the same logs side by side, scored against `study`."""
    first_replay = next(iter(replays.values()))
    views, default_view = build_budget_views(replays, study)
    script = _read_assets("prompting.summaries", "i18n.js", "timeline.js", "days.js")
    script += _read_assets("prompting.evaluation.report", "reasons.js", "report.js")
    style = _read_assets("prompting.summaries", "base.css", "days.css")
    style += _read_assets("prompting.evaluation.report", "report.css")
    environment = Environment(
        loader=PackageLoader("prompting.evaluation.report", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    environment.globals["zip"] = zip
    return environment.get_template("report.html").render(
        home=study.home,
        zone=lanes.get_zone_name(first_replay.home),
        study=study,
        replay_text=replay_text,
        tables=tables,
        get_activity_name=lanes.get_activity_name,
        views=views,
        default_view=default_view,
        encoded_cases=encode_data([tables.list_cases(view.metrics) for view in views]),
        encoded_logs=[
            (log.name, encode_data(build_log_data(log_index, views)))
            for log_index, log in enumerate(first_replay.logs)
        ],
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read_assets(package: str, *names: str) -> str:
    return "".join((files(package) / "web" / name).read_text(encoding="utf-8") for name in names)
