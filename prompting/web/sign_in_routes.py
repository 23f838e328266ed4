"""The routes that belong to no home: the list of homes, sign-in and sign-out."""

from urllib.parse import quote

from flask import Blueprint, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Unauthorized

from prompting.formatting import _
from prompting.web.auth import get_access_control, require_role
from prompting.web.error_handlers import render_sign_in_page
from prompting.web.home_list import list_homes_by_severity
from prompting.web.keys import Role

entrance = Blueprint("entrance", __name__)


@entrance.get("/", endpoint="homes")
@require_role(Role.ANYONE)
def list_homes() -> ResponseReturnValue:
    """List the homes that this browser may see, with those that need attention first."""
    access = get_access_control()
    running_homes = dict(access.homes)
    is_operator = g.role is Role.OPERATOR
    role_by_home = {
        name: g.role if is_operator else access.get_role(name) for name in running_homes
    }
    visible_homes = {
        name: running_homes[name] for name, role in role_by_home.items() if role >= Role.CARER
    }
    if len(visible_homes) == 1:
        return redirect(url_for("home.carer", name=next(iter(visible_homes))))
    if is_operator and not visible_homes and (first_view := current_app.config["FIRST_VIEW"]):
        return redirect(url_for(first_view))
    if visible_homes or is_operator:
        return render_template("homes.html", homes=list_homes_by_severity(visible_homes))
    for name, role in role_by_home.items():
        if role is Role.RESIDENT:
            return redirect(url_for("home.resident", name=name))
    raise Unauthorized(_("Sign in to see this."))


@entrance.post("/")
@entrance.post("/<name>/")
@require_role(Role.ANYONE)
def sign_in() -> ResponseReturnValue:
    """Sign in with the form's secret. On the list of homes, the form may also name a home."""
    access = get_access_control()
    next_path = request.form.get("onward", request.path)
    if not g.name and (typed_name := request.form.get("home", "").strip()):
        g.name = access.normalize_home_name(typed_name)
        next_path = f"{g.name}/"
    if not access.sign_in(request.form.get("secret", "")):
        return render_sign_in_page(is_wrong_secret=True)
    return redirect(url_for("entrance.homes") + quote(next_path.lstrip("/")), 303)


@entrance.post("/sign.out")
@require_role(Role.ANYONE)
def sign_out() -> ResponseReturnValue:
    """End all of this browser's sessions."""
    get_access_control().sign_out()
    return redirect(url_for("entrance.homes"), 303)
